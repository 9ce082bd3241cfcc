#include <graft/runtime/check.hpp>

#include <spdlog/fmt/fmt.h>

#include <mutex>
#include <thread>

#include "comm/src/transport/loopback.hpp"
#include "core/src/config/config_file.hpp"
#include "datasets/src/readers/generate.hpp"
#include "runtime/src/job/job_start.hpp"
#include "runtime/src/train/session_state.hpp"

namespace graft {
namespace {

/// Slow ranks in two sites, with a slow pair, on which even a small graph is worth every kind of migration.
Cluster ragged_cluster(int ranks) {
  const auto link = [](double mbit) { return Duplex{mbit * kBytesPerMbit, mbit * kBytesPerMbit, 1e-4}; };
  Cluster cluster;
  Uplink uplink{{}, link(5)};
  for (int rank = 0; rank < ranks; ++rank) {
    const double flops = 2e7 * (1 + (rank % 3));
    cluster.ranks.push_back({.dense_flops = flops, .aggregate_bytes = 0.4 * flops, .nic = link(1000)});
    if (rank % 2 == 1) uplink.ranks.push_back(rank);
  }
  if (ranks > 1) cluster.uplinks.push_back(uplink);
  if (ranks > 4) cluster.pairs.push_back({0, 2, link(10)});
  return cluster;
}

/// Tensors that must not depend on the plan, by what to call them.
struct Observation {
  std::map<std::string, at::Tensor> scores;
  std::map<std::string, at::Tensor> gradients;
};

void observe_rank(Session::State& state, std::mutex& mutex, Observation& observation) {
  Session session(state);
  const Outputs training = session.train_pass();
  // A loss with another slope for every score.
  const at::Tensor slopes = (training.vertices.unsqueeze(1) * 7 + at::arange(training.scores.size(1))).sin();
  session.backward((training.scores * slopes).index({training.train_mask}).sum());
  const Outputs evaluation = session.evaluation_pass();

  const std::scoped_lock lock(mutex);
  const auto add = [&](const std::string& name, const Outputs& outputs, const at::Tensor& mask) {
    at::Tensor& all = observation.scores[name];
    if (!all.defined()) all = at::zeros({state.ready.info.vertices, outputs.scores.size(1)});
    all.index_add_(0, outputs.vertices.index({mask}), outputs.scores.detach().index({mask}));
  };
  add("the scores in training", training, training.train_mask);
  add("the scores in evaluation", evaluation, evaluation.val_mask.logical_or(evaluation.test_mask));
  for (const auto& parameter : session.model().named_parameters()) {
    if (parameter.value().grad().defined())
      observation.gradients[fmt::format("the gradient of '{}'", parameter.key())] = parameter.value().grad();
  }
}

/// Throws the first error of any rank.
Observation observe(const ModelFactory& factory, const Config& config, int ranks) {
  const SetUpOptions setup{.purposes = {kTraining, kEvaluation},
                           .model = factory,
                           .dataset = awkward_dataset,
                           .cluster = ragged_cluster(ranks),
                           .prints_dataset = false,
                           .prints_plan = false};
  Observation observation;
  std::mutex mutex;
  std::exception_ptr first_error;
  {
    std::vector<Platform> platforms;
    std::vector<std::unique_ptr<Session::State>> states(ranks);  // they outlive the messages of a rank that fails
    Loopback loopback(ranks);
    platforms.reserve(ranks);
    for (int rank = 0; rank < ranks; ++rank) platforms.emplace_back(loopback[rank]);
    std::vector<std::jthread> threads;
    threads.reserve(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      threads.emplace_back([&, rank] {
        try {
          states[rank] = std::make_unique<Session::State>(platforms[rank], config, setup);
          observe_rank(*states[rank], mutex, observation);
        } catch (...) {
          const std::scoped_lock lock(mutex);
          if (!first_error) first_error = std::current_exception();
          loopback.release_all();
        }
      });
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  return observation;
}

/// Empty if there is none.
std::string first_difference(const std::map<std::string, at::Tensor>& expected,
                             const std::map<std::string, at::Tensor>& actual, double tolerance) {
  // A gradient that is zero but for rounding, as that of a bias before batch norm, is judged by the others' size.
  constexpr double kLeastPartOfLargest = 1e-2;
  const auto largest_of = [](const at::Tensor& tensor) {
    return tensor.numel() == 0 ? 0 : tensor.abs().max().item<double>();
  };

  double largest = 0;
  for (const auto& [name, tensor] : expected) largest = std::max(largest, largest_of(tensor));
  for (const auto& [name, tensor] : expected) {
    const double error = largest_of(actual.contains(name) ? actual.at(name) - tensor : tensor);
    const double size = std::max(largest_of(tensor), kLeastPartOfLargest * largest);
    if (!(error <= tolerance * size))
      return fmt::format("a difference of {:.3g} from one rank in {}, whose size is {:.3g}", error, name, size);
  }
  return "";
}

}  // namespace

CheckResult check_model(const ModelFactory& factory, const CheckOptions& options) {
  std::string plan = "on 1 rank";
  try {
    Config config{.model = {.layers = 3, .hidden = 24}};
    apply_overrides(config, options.overrides, {});
    config.plan.drop_ranks = false;
    config.comm.islands = IslandChoice::none;
    const Observation alone = observe(factory, config, 1);
    for (const int ranks : options.ranks) {
      if (ranks < 1 || ranks > kMaxListedRanks)
        return {false, fmt::format("a rank count is {}; expected 1 to {}", ranks, kMaxListedRanks)};
      for (const bool replicate : {true, false}) {
        plan = fmt::format("on {} ranks {} replicas", ranks, replicate ? "with" : "without");
        config.plan.replicate = replicate;
        const Observation together = observe(factory, config, ranks);
        for (const auto part : {&Observation::scores, &Observation::gradients}) {
          const std::string difference = first_difference(alone.*part, together.*part, options.tolerance);
          if (!difference.empty())
            return {false, fmt::format("{}: {}; look for randomness, or an operation across rows, that is not Graft's",
                                       plan, difference)};
        }
      }
    }
    return {true, fmt::format("the scores and {} gradients agree on {} plans", alone.gradients.size(),
                              2 * options.ranks.size())};
  } catch (const std::exception& error) {
    return {false, fmt::format("{}: {}", plan, message_of(error))};
  }
}

}  // namespace graft
