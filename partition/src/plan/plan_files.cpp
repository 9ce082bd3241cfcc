#include "partition/src/plan/plan_files.hpp"

#include <omp.h>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <future>
#include <memory>

#include <graft/core/error.hpp>

#include "core/src/io/files.hpp"
#include "core/src/util/buffer.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/phase_progress.hpp"
#include "core/src/util/text.hpp"
#include "partition/src/plan/plan_format.hpp"

namespace graft {

NLOHMANN_JSON_SERIALIZE_ENUM(Offload, {{Offload::none, "none"},
                                       {Offload::constants, "constants"},
                                       {Offload::activations, "activations"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankSummary, owned, replicas, power_share, work_share, predicted_compute_seconds,
                                   predicted_peak_mib, row_bytes_to, is_short_of_memory, offload)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LinkSummary, name, bytes, seconds, unmigrated_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FailureSummary, part, stops_job, predicted_epoch_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CollectivePlan::Tree, borders, parents, sources)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CollectivePlan, islands, trees, ring, chunk_bytes, window_bytes,
                                   crosses_binding_link)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RivalSummary, ranks, predicted_epoch_seconds, predicted_compute_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchAdvice, batch_size, fanouts, is_of_pairs, seconds, computing_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanSummary, predicted_epoch_seconds, tree, ranks, links, recomputes,
                                   seconds_for_memory, is_of_fabric, cluster, failures, collectives, deferred_bytes,
                                   streamed_steps, steps_sent_first, rivals, int8_epoch_seconds, batch_advice)

namespace {

constexpr const char* kRemedy = "run graft partition again";

std::filesystem::path shard_path(const std::filesystem::path& folder, int rank) {
  return folder / fmt::format("shard-{}.bin", rank);
}

std::string checksum(std::string_view bytes) { return fmt::format("{:016x}", hash_of(bytes)); }

std::string dump(const nlohmann::json& json) {
  return json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

/// Returns their checksums. Shards are held one at a time, or a few if there are many.
std::vector<std::string> write_shards(const std::filesystem::path& folder, const Plan& plan) {
  constexpr std::size_t kShardsPerThread = 16;
  std::vector<std::string> checksums(plan.summary.ranks.size());
  const int threads = std::clamp(static_cast<int>(checksums.size() / kShardsPerThread), 1, omp_get_max_threads());
  PhaseProgress progress("writing the plan", count_of(checksums));
  const auto write_from = [&](int first) {
    for (int rank = first; rank < count_of(checksums); rank += threads) {
      CompactShard shard = plan.compact_shard(rank);
      if (threads == 1) pool_trim();  // its lists have left gaps as they grew
      const std::string bytes = encode_shard(std::move(shard));
      write_file(shard_path(folder, rank), bytes);
      checksums[rank] = checksum(bytes);
      progress.advance();
    }
  };

  std::vector<std::future<void>> others;
  for (int thread = 1; thread < threads; ++thread) others.push_back(std::async(std::launch::async, write_from, thread));
  write_from(0);
  for (std::future<void>& other : others) other.get();
  return checksums;
}

/// Adds what an earlier version lacks, and returns that version.
int upgrade(nlohmann::json& json, const Location& where) {
  const int version = json.at("version").is_number_integer() ? json["version"].get<int>() : 0;
  if (version < 1 || version > kPlanVersion)
    throw InputError(where, later_format_text(json["version"].dump(), kPlanVersion) + ", or " + kRemedy);
  if (version < 2) json["deferred_bytes"] = json["streamed_steps"] = nlohmann::json::array();
  if (version < 3) {
    json["seconds_for_memory"] = 0;
    for (nlohmann::json& rank : json.at("ranks")) rank["offload"] = Offload::none;
  }
  if (version < 4) {
    json["steps_sent_first"] = json["rivals"] = nlohmann::json::array();
    json["int8_epoch_seconds"] = json.at("collectives")["window_bytes"] = 0;
    json["batch_advice"] = BatchAdvice();
    json["collectives"]["crosses_binding_link"] = false;
  }
  return version;
}

void require_same(const nlohmann::json& planned, const PlanIdentity& identity, const Location& where) {
  std::vector<std::string> differences;
  for (const auto& [key, value, name] : identity) {
    const std::string then = planned.value(key, "unknown");
    if (then != value) differences.push_back(fmt::format("{} is {} in the plan and {} in this job", name, then, value));
  }
  if (!differences.empty()) {
    throw InputError(where, fmt::format("the plan is for another job: {}; {}, or leave plan.path empty",
                                        fmt::join(differences, "; "), kRemedy));
  }
}

}  // namespace

std::string to_json(const PlanSummary& summary) { return dump(summary); }

PlanSummary summary_from_json(const std::string& json) { return nlohmann::json::parse(json).get<PlanSummary>(); }

void write_plan(const std::filesystem::path& folder, const Plan& plan, const PlanIdentity& identity) {
  std::filesystem::remove(folder / "plan.json");
  nlohmann::json json = plan.summary;
  json["version"] = kPlanVersion;
  for (const PlanFact& fact : identity) json["made_for"][fact.key] = fact.value;
  json["shard_checksums"] = write_shards(folder, plan);
  json["collectives_checksum"] = checksum(encode_collectives(plan.summary.collectives));
  write_file(folder / "plan.json", dump(json));
}

bool has_earlier_defaults(const std::filesystem::path& folder) {
  const auto json = nlohmann::json::parse(std::ifstream(folder / "plan.json"), nullptr, false);
  return json.is_object() && json.contains("version") && json["version"] < 4;
}

Plan read_plan(const std::filesystem::path& folder, const PlanIdentity& identity, ShardReading reading) {
  const Location where{folder / "plan.json"};
  Plan plan;
  std::vector<std::string> checksums;
  int version = 0;
  try {
    auto json = nlohmann::json::parse(read_file(where.file));
    version = upgrade(json, where);
    require_same(json.at("made_for"), identity, where);
    plan.summary = json.get<PlanSummary>();
    checksums = json.at("shard_checksums").get<std::vector<std::string>>();

    if (json.at("collectives_checksum") != checksum(encode_collectives(plan.summary.collectives)) ||
        json["made_for"].at(kRanksKey) != fmt::to_string(checksums.size()) ||
        plan.summary.ranks.size() != checksums.size()) {
      throw InputError(where, fmt::format("the plan was changed after it was written; {}", kRemedy));
    }
  } catch (const nlohmann::json::exception& error) {
    throw InputError(where, fmt::format("not a plan, or a truncated one ({}); {}", error.what(), kRemedy));
  }

  const auto read_shard = [folder, checksums](int rank) {
    std::string bytes = read_file(shard_path(folder, rank));
    if (checksum(bytes) == checksums[rank]) return bytes;
    throw InputError({shard_path(folder, rank)},
                     fmt::format("the shard is truncated, damaged or from another plan; {}", kRemedy));
  };
  const auto held = std::make_shared<std::vector<std::string>>();
  for (int rank = 0; reading == ShardReading::at_once && rank < count_of(checksums); ++rank)
    held->push_back(read_shard(rank));
  plan.compact_shard = [read_shard, held, version](int rank) {
    return held->empty() ? decode_shard(read_shard(rank), version) : decode_shard(held->at(rank), version);
  };
  return plan;
}

}  // namespace graft
