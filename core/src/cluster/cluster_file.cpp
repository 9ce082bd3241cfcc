#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/src/cluster/cluster.hpp"
#include "core/src/cluster/fabric_file.hpp"
#include "core/src/cluster/host.hpp"
#include "core/src/graph/ids.hpp"
#include "core/src/io/files.hpp"

namespace graft {
namespace {

/// Version 2 adds the keys `latencies` and `after_pause`.
constexpr int kVersion = 2;
constexpr double kGiga = 1e9;
constexpr double kDefaultLatencySeconds = 1e-4;
/// The aggregation rate assumed for a rank that gives only its dense rate.
constexpr double kAggregateBytesPerFlop = 0.4;

void refuse_beside_fabric(const YamlValue& value) {
  throw InputError(
      value.location(),
      fmt::format("{} stands beside a fabric, which gives all hosts and links; remove one of the two", value.key()));
}

void read_rates(const YamlValue& value, Duplex& rate) {
  const auto rates = value.node().IsSequence() ? value.list() : std::vector{value, value};
  if (rates.size() != 2) value.reject("one rate, or [out, in]");
  rate.out = rates[0].amount() * kBytesPerMbit;
  rate.in = rates[1].amount() * kBytesPerMbit;
}

std::vector<Field> duplex_fields(Duplex& rate) {
  rate.latency_seconds = kDefaultLatencySeconds;
  return {{"mbit", [&](const YamlValue& value) { read_rates(value, rate); }, true},
          {"latency_ms", [&](const YamlValue& value) { rate.latency_seconds = value.non_negative() / 1e3; }}};
}

void read_rank(const YamlValue& entry, bool in_fabric, std::vector<RankSpec>& ranks) {
  RankSpec rank{.copies = {.latency_seconds = kDefaultLatencySeconds}};
  std::int64_t count = 1;
  std::vector<Field> fields = duplex_fields(rank.nic);
  fields.push_back({"host", [&](const YamlValue& value) { rank.host = value.text(); }});
  fields.push_back({"copy_mbit", [&](const YamlValue& value) { read_rates(value, rank.copies); }});
  if (in_fabric) {
    for (Field& field : fields) field = {field.key, refuse_beside_fabric};
  }

  fields.insert(fields.end(),
                {{"device", [&](const YamlValue& value) { rank.device = value.choice<DeviceKind>(); }},
                 {"count", [&](const YamlValue& value) { count = value.integer(1, kMaxRanks); }},
                 {"dense_gflops", [&](const YamlValue& value) { rank.dense_flops = value.amount() * kGiga; }, true},
                 {"aggregate_gbs", [&](const YamlValue& value) { rank.aggregate_bytes = value.amount() * kGiga; }},
                 {"memory_mib", [&](const YamlValue& value) { rank.memory_bytes = value.amount() * kMebibyte; }}});
  read_fields(entry, fields);

  if (rank.aggregate_bytes == 0) rank.aggregate_bytes = rank.dense_flops * kAggregateBytesPerFlop;
  ranks.insert(ranks.end(), count, rank);
  if (std::ssize(ranks) > (in_fabric ? kMaxRanks : kMaxListedRanks)) {
    throw InputError(
        entry.location(),
        fmt::format("Graft plans for at most {} ranks, or {} in a fabric; use fewer, with more threads each",
                    kMaxListedRanks, kMaxRanks));
  }
}

PlaneRate read_plane(const YamlValue& entry) {
  PlaneRate plane;
  read_fields(
      entry,
      std::vector<Field>{
          {"name", [&](const YamlValue& value) { plane.name = value.text(); }, true},
          {"mbit", [&](const YamlValue& value) { plane.bytes_per_second = value.amount() * kBytesPerMbit; }, true}});
  return plane;
}

Uplink read_connection(const YamlValue& entry, int size, bool is_pair) {
  Uplink connection;
  const auto read_members = [&](const YamlValue& value) {
    for (const YamlValue& member : value.list()) {
      const auto rank = static_cast<int>(member.integer(0, size - 1));
      if (std::ranges::count(connection.ranks, rank) > 0) member.reject("each rank once");
      connection.ranks.push_back(rank);
    }
    if (is_pair && connection.ranks.size() != 2) value.reject("two ranks");
    if (connection.ranks.empty()) value.reject("the ranks behind the uplink");
  };

  std::vector<Field> fields = duplex_fields(connection.rate);
  fields.push_back({"ranks", read_members, true});
  read_fields(entry, fields);
  return connection;
}

/// Three significant digits, without an exponent.
std::string rounded(double value) {
  return fmt::format("{:.{}f}", value,
                     value > 0 ? std::max(0, 2 - static_cast<int>(std::floor(std::log10(value)))) : 0);
}

std::string rates_text(const Duplex& rate) {
  const std::string out = rounded(rate.out / kBytesPerMbit);
  const std::string in = rounded(rate.in / kBytesPerMbit);
  return out == in ? out : fmt::format("[{}, {}]", out, in);
}

std::string duplex_text(const Duplex& rate) {
  return fmt::format("mbit: {}, latency_ms: {}", rates_text(rate), rounded(rate.latency_seconds * 1e3));
}

std::string yaml_text(const std::string& text) {
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << text;
  return emitter.c_str();
}

std::string rank_text(const RankSpec& rank) {
  std::string text = fmt::format("host: {}, dense_gflops: {}, aggregate_gbs: {}, ", yaml_text(rank.host),
                                 rounded(rank.dense_flops / kGiga), rounded(rank.aggregate_bytes / kGiga));
  if (rank.device != DeviceKind::cpu) text += fmt::format("device: {}, ", name_of(rank.device));
  if (!std::isinf(rank.copies.out)) text += fmt::format("copy_mbit: {}, ", rates_text(rank.copies));
  if (!std::isinf(rank.memory_bytes)) text += fmt::format("memory_mib: {}, ", rounded(rank.memory_bytes / kMebibyte));
  return text + duplex_text(rank.nic);
}

}  // namespace

Cluster parse_cluster(const std::string& yaml, const std::filesystem::path& origin) {
  std::vector<YamlValue> ranks;
  std::vector<YamlValue> uplinks;
  std::vector<YamlValue> pairs;
  std::vector<YamlValue> planes;
  std::optional<YamlValue> fabric;
  const auto read_version = [](const YamlValue& value) {
    if (value.text() != "1" && value.text() != std::to_string(kVersion))
      value.reject(fmt::format("1 or {}; a newer file needs a newer Graft", kVersion));
  };

  const auto read_ranks = [&](const YamlValue& value) {
    ranks = value.list();
    if (ranks.empty()) value.reject("one entry for each rank");
  };
  Cluster cluster;
  const auto read_latencies = [&](const YamlValue& value) {
    cluster.adds_latencies = value.choice(std::vector<std::string>{"largest", "sum"}) == "sum";
  };

  const auto read_after_pause = [&](const YamlValue& value) {
    cluster.restarts_slowly = value.choice(std::vector<std::string>{"full_rate", "slow_start"}) == "slow_start";
  };
  const std::vector<Field> fields{{"version", read_version},
                                  {"latencies", read_latencies},
                                  {"after_pause", read_after_pause},
                                  {"ranks", read_ranks, true},
                                  {"uplinks", [&](const YamlValue& value) { uplinks = value.list(); }},
                                  {"pairs", [&](const YamlValue& value) { pairs = value.list(); }},
                                  {"planes", [&](const YamlValue& value) { planes = value.list(); }},
                                  {"fabric", [&](const YamlValue& value) { fabric.emplace(value); }}};
  const YamlValue root = YamlValue::parse(yaml, {origin});
  // It comes first, as it explains any key that is unknown here.
  if (const YAML::Node& node = root.node(); node.IsMap() && node["version"])
    read_version(root.child(node["version"], "version", node["version"]));
  read_fields(root, fields);

  for (const YamlValue& entry : ranks) read_rank(entry, fabric.has_value(), cluster.ranks);
  if (fabric) {
    for (const auto* links : {&uplinks, &pairs, &planes}) std::ranges::for_each(*links, refuse_beside_fabric);
    const FabricMap map(cluster.fabric.emplace(read_fabric(*fabric, cluster.size())), cluster.size());
    for (int rank = 0; rank < cluster.size(); ++rank) cluster.ranks[rank].host = map.host_name(rank);
  }
  for (const YamlValue& entry : planes) cluster.planes.push_back(read_plane(entry));
  for (const YamlValue& entry : uplinks) cluster.uplinks.push_back(read_connection(entry, cluster.size(), false));
  for (const YamlValue& entry : pairs) {
    const Uplink pair = read_connection(entry, cluster.size(), true);
    cluster.pairs.push_back({pair.ranks[0], pair.ranks[1], pair.rate});
  }
  return cluster;
}

Cluster read_cluster(const std::filesystem::path& path) { return parse_cluster(read_file(path), path); }

Cluster read_cluster_of(const std::filesystem::path& path, int ranks) {
  Cluster cluster = read_cluster(path);
  if (cluster.size() == ranks) return cluster;
  throw InputError({path},
                   fmt::format("it describes {0} ranks and the job has {1}; start {0} ranks, or set cluster=measure",
                               cluster.size(), ranks));
}

std::string to_yaml(const Cluster& cluster) {
  std::string yaml =
      fmt::format("# Rates are in Mbit/s: one for both directions, or [out, in].\nversion: {}\n", kVersion);
  if (cluster.adds_latencies) yaml += "latencies: sum\n";
  if (cluster.restarts_slowly) yaml += "after_pause: slow_start\n";
  yaml += "ranks:\n";
  for (const RankSpec& rank : cluster.ranks) yaml += fmt::format("  - {{{}}}\n", rank_text(rank));
  if (!cluster.uplinks.empty()) yaml += "uplinks:\n";
  for (const Uplink& uplink : cluster.uplinks) {
    yaml += fmt::format("  - {{ranks: [{}], {}}}\n", fmt::join(uplink.ranks, ", "), duplex_text(uplink.rate));
  }

  if (!cluster.pairs.empty()) yaml += "pairs:\n";
  for (const SlowPair& pair : cluster.pairs) {
    yaml += fmt::format("  - {{ranks: [{}, {}], {}}}\n", pair.first, pair.second, duplex_text(pair.rate));
  }
  if (!cluster.planes.empty()) yaml += "planes:\n";
  for (const PlaneRate& plane : cluster.planes)
    yaml += fmt::format("  - {{name: {}, mbit: {}}}\n", yaml_text(plane.name),
                        rounded(plane.bytes_per_second / kBytesPerMbit));
  return yaml;
}

}  // namespace graft
