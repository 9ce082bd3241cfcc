#include "runtime/src/train/observation.hpp"

#include <spdlog/fmt/fmt.h>

#include <mutex>
#include <thread>

#include "comm/src/transport/loopback.hpp"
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

class ObservedSources final : public JobSources {
 public:
  ObservedSources(const ObservedJob& job, int ranks) : job_(&job) { set_cluster(ragged_cluster(ranks)); }

  std::shared_ptr<Inputs> inputs(const InputRequest& /*request*/) override {
    return std::make_shared<Inputs>(job_->dataset());
  }

 private:
  const ObservedJob* job_;
};

void observe_rank(Session::State& state, std::mutex& mutex, Observation& observation) {
  Session session(state);
  const Outputs training = session.train_pass();
  const at::Tensor slopes = slopes_of_loss(training.vertices, training.scores.size(1));
  session.backward((training.scores * slopes).index({training.train_mask}).sum());
  const Outputs evaluation = session.evaluation_pass();

  const std::scoped_lock lock(mutex);
  const auto add = [&](const std::string& name, const Outputs& outputs, const at::Tensor& mask) {
    at::Tensor& all = observation.scores[name];
    if (!all.defined()) all = at::zeros({state.ready.info.vertices, outputs.scores.size(1)});
    all.index_add_(0, outputs.vertices.index({mask}), outputs.scores.detach().index({mask}));
  };
  add(kTrainingScores, training, training.train_mask);
  add(kEvaluationScores, evaluation, evaluation.val_mask.logical_or(evaluation.test_mask));
  for (const auto& parameter : session.model().named_parameters()) {
    if (parameter.value().grad().defined())
      observation.gradients[gradient_name(parameter.key())] = parameter.value().grad();
  }
}

std::string first_difference_in(const std::map<std::string, at::Tensor>& expected,
                                const std::map<std::string, at::Tensor>& actual, double tolerance,
                                const std::string& origin) {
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
      return fmt::format("a difference of {:.3g} from {} in {}, whose size is {:.3g}", error, origin, name, size);
  }
  return "";
}

}  // namespace

std::string gradient_name(const std::string& parameter) { return fmt::format("the gradient of '{}'", parameter); }

at::Tensor slopes_of_loss(const at::Tensor& vertices, std::int64_t outputs) {
  return (vertices.unsqueeze(1) * 7 + at::arange(outputs)).sin();
}

Observation observe(const ObservedJob& job, Config config, int ranks) {
  config.comm.islands = IslandChoice::none;
  JobRequest request = job.request;
  request.show_job = {};
  request.show_plan = {};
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
          ObservedSources sources(job, ranks);
          states[rank] = std::make_unique<Session::State>(platforms[rank], config, request, sources);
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

std::string first_difference(const Observation& expected, const Observation& actual, double tolerance,
                             const std::string& origin) {
  const std::string of_scores = first_difference_in(expected.scores, actual.scores, tolerance, origin);
  return of_scores.empty() ? first_difference_in(expected.gradients, actual.gradients, tolerance, origin) : of_scores;
}

}  // namespace graft
