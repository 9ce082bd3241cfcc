#include "partition/src/search/batch_advice.hpp"

#include <spdlog/fmt/ranges.h>

#include <bit>
#include <cmath>
#include <utility>

#include "partition/src/migration/batch_shares.hpp"

namespace graft {
namespace {

/// The sum of the gradients is worth advice from this share of the computing on, and the advice brings it to half that.
constexpr double kMostGradientShare = 0.5;

BatchAdvice advise_larger_batches(const Problem& problem, const Workload& main, const TeamChoice& choice) {
  const Search on_all(problem, other_ranks({}, problem.cluster->size()));
  const double summing =
      on_all.seconds_without_rows() - Search(problem, {choice.search->ranks().front()}).seconds_without_rows();
  const double excess = summing / (kMostGradientShare * problem.least_seconds);
  if (excess < 1 || main.batching.batches() == 1) return {};
  const auto labels = static_cast<double>(main.batching.labels);
  const double size = std::min(2 * excess * static_cast<double>(main.batching.size), labels);
  return {.batch_size = std::min(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size))),
                                 main.batching.labels),
          .is_of_pairs = main.has(StepKind::pairs) && !main.batching.has_subjects,
          .seconds = summing,
          .computing_seconds = problem.least_seconds};
}

/// The usual ones: GraphSAGE's, as in the Open Graph Benchmark.
Batching usual_batches(const Workload& workload) {
  constexpr std::array kFanouts{15, 10, 5};
  Batching batching = workload.batching;
  batching.size = 1024;
  for (const StepWork& hop : steps_of(StepKind::hop, workload.steps)) {
    if (!hop.precomputed)
      batching.fanouts.push_back(kFanouts.at(std::min(batching.fanouts.size(), kFanouts.size() - 1)));
  }
  return batching;
}

}  // namespace

std::string BatchAdvice::keys() const {
  return fmt::format("{}.batch_size={}{}", is_of_pairs ? "link" : "train", batch_size,
                     fanouts.empty() ? "" : fmt::format(" 'train.fanout=[{}]'", fmt::join(fanouts, ",")));
}

BatchAdvice advise_batches(const Problem& problem, Workload& main, const TeamChoice& choice) {
  constexpr double kLeastEpochSeconds = 0.25;
  constexpr double kLeastGainOfUpdate = 5;  // batches need a few times as many updates
  if (!main.trains()) return {};
  const bool fits = choice.candidate.missing_bytes == 0;
  if (main.batching.restricts()) return fits ? advise_larger_batches(problem, main, choice) : BatchAdvice();
  const double whole = choice.candidate.estimate.expected_seconds;
  const Batching batching = usual_batches(main);
  if (batching.batches() == 1 || (fits && whole < kLeastEpochSeconds)) return {};

  Workload as_given = main;
  main.batching = batching;
  find_marked_shares(*problem.main, main);
  const Candidate in_batches = choice.search->reassess(choice.candidate);
  main = std::move(as_given);
  const double seconds = in_batches.estimate.expected_seconds;
  if (in_batches.missing_bytes > 0 || (fits && kLeastGainOfUpdate * seconds > whole)) return {};
  return {batching.size, batching.fanouts, main.has(StepKind::pairs) && !main.batching.has_subjects, seconds};
}

}  // namespace graft
