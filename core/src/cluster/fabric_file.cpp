#include "core/src/cluster/fabric_file.hpp"

#include <spdlog/fmt/fmt.h>

#include "core/src/graph/ids.hpp"

namespace graft {
namespace {

constexpr std::int64_t kMostOfAPart = 4096;
constexpr std::int64_t kMostLinks = 1 << 21;
constexpr std::size_t kMostFailures = 64;

Field count_field(const char* key, int& target, std::int64_t least, std::int64_t most) {
  return {key,
          [&target, least, most](const YamlValue& value) { target = static_cast<int>(value.integer(least, most)); }};
}

Field amount_field(const char* key, double& target, double unit = 1) {
  return {key, [&target, unit](const YamlValue& value) { target = value.amount() * unit; }};
}

Field switch_field(const char* key, bool& target, const char* off, const char* on) {
  return {key,
          [=, &target](const YamlValue& value) { target = value.choice(std::vector<std::string>{off, on}) == on; }};
}

Fabric::Failure read_failure(const YamlValue& entry, const Fabric& fabric, int ranks) {
  Fabric::Failure failure;
  const auto read_part = [&](const YamlValue& value) {
    const std::string part = value.choice(std::vector<std::string>{"cable", "tor", "aggregation"});
    if (part != "cable") failure.kind = part == "tor" ? Fabric::Failure::kTor : Fabric::Failure::kAggregation;
  };

  failure.rank = failure.number = -1;
  read_fields(entry, std::vector{Field{"part", read_part, true}, count_field("rank", failure.rank, 0, ranks - 1),
                                 count_field("port", failure.port, 0, fabric.tors - 1),
                                 count_field("number", failure.number, 0, fabric.aggregation - 1)});
  const bool is_named = failure.kind == Fabric::Failure::kAggregation
                            ? failure.number >= 0 && failure.port < fabric.planes
                            : failure.rank >= 0 && failure.number < 0;
  if (!is_named)
    throw InputError(entry.location(),
                     "name a cable or a tor by its rank and port, and an aggregation switch by its number, with its "
                     "plane as the port");
  failure.rank = std::max(0, failure.rank);
  return failure;
}

void check_fabric(const Fabric& fabric, int ranks, const Location& where) {
  if (fabric.port_bytes == 0) throw InputError(where, "the fabric has no rate; add port_mbit, or a preset");
  if (fabric.rails > 1 && fabric.host_bytes == 0)
    throw InputError(where, "a host has several ranks; add host_mbit, the rate among them");
  if (fabric.planes > fabric.tors)
    throw InputError(where, "two planes need two ports on each NIC; set tors to 2, or planes to 1");
  if (const std::int64_t room = std::int64_t{fabric.pods} * fabric.segments * fabric.hosts * fabric.rails;
      ranks > room) {
    throw InputError(
        where, fmt::format("the fabric has room for {} ranks, and there are {}; raise pods, segments, hosts or rails",
                           room, ranks));
  }

  const FabricMap map(fabric, ranks);
  if (map.link_count() > kMostLinks) {
    throw InputError(
        where,
        fmt::format(
            "the job would use {} links, and Graft takes {}; lower aggregation or cores, or set paths to disjoint",
            map.link_count(), kMostLinks));
  }
  if (!map.is_connected())
    throw InputError(where,
                     "what has failed leaves some ranks without a path, so no job would run; list less under failed");
}

}  // namespace

Fabric read_fabric(const YamlValue& entry, int ranks) {
  Fabric fabric;
  std::vector<YamlValue> failed;
  const auto read_preset = [&](const YamlValue& value) {
    fabric = value.choice(std::vector<std::string>{"hpn", "clos"}) == "hpn" ? hpn_pod() : clos_network();
  };

  std::vector<Field> fields{
      {"preset", read_preset},
      count_field("pods", fabric.pods, 1, kMostOfAPart),
      count_field("segments", fabric.segments, 1, kMostOfAPart),
      count_field("hosts", fabric.hosts, 1, kMostOfAPart),
      count_field("rails", fabric.rails, 1, kMaxListedRanks),
      {"tor_per_rail", [&](const YamlValue& value) { fabric.tor_per_rail = value.boolean(); }},
      count_field("tors", fabric.tors, 1, 2),
      count_field("planes", fabric.planes, 1, 2),
      count_field("aggregation", fabric.aggregation, 1, kMostOfAPart),
      count_field("cores", fabric.cores, 1, kMostOfAPart),
      amount_field("port_mbit", fabric.port_bytes, kBytesPerMbit),
      amount_field("host_mbit", fabric.host_bytes, kBytesPerMbit),
      {"latency_ms", [&](const YamlValue& value) { fabric.latency_seconds = value.non_negative() / 1e3; }},
      amount_field("oversubscription", fabric.oversubscription),
      amount_field("core_oversubscription", fabric.core_oversubscription),
      switch_field("paths", fabric.disjoint_paths, "ecmp", "disjoint"),
      switch_field("placement", fabric.spread, "packed", "spread"),
      {"failed", [&](const YamlValue& value) { failed = value.list(); }}};
  // The second reading sets the other keys over the preset, wherever that stands.
  read_fields(entry, fields);
  fields.front().read = [](const YamlValue&) {};
  read_fields(entry, fields);

  if (failed.size() > kMostFailures)
    throw InputError(failed.back().location(),
                     fmt::format("at most {} parts may have failed; list fewer", kMostFailures));
  for (const YamlValue& part : failed) fabric.failed.push_back(read_failure(part, fabric, ranks));
  check_fabric(fabric, ranks, entry.location());
  if (fabric.host_bytes == 0) fabric.host_bytes = fabric.port_bytes;
  return fabric;
}

}  // namespace graft
