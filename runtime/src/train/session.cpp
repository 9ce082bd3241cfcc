#include <numeric>

#include "comm/src/transport/control.hpp"
#include "core/src/io/files.hpp"
#include "runtime/src/job/job_start.hpp"
#include "runtime/src/train/session_state.hpp"

namespace graft {
namespace {

Outputs all_but_scores(const Job& job, Purpose purpose) {
  const DatasetInfo& info = job.info();
  const Supervision supervision = job.output_supervision(purpose);
  const std::int64_t rows = std::ssize(supervision.splits);
  std::vector<std::int64_t> vertices(rows);
  std::ranges::transform(job.output_ids(purpose), vertices.begin(), to_integer);
  at::Tensor labels = at::tensor(supervision.labels, floats_on(job.device())).view({rows, info.label_width()});
  if (info.schema.task == LabelKind::multiclass) labels = labels.view({rows}).nan_to_num(-1).to(at::kLong);
  const at::Tensor splits = at::tensor(supervision.splits, at::kByte).to(labels.device());
  // A pass covers only its own splits in full.
  const auto mask = [&](Split split) {
    return splits.bitwise_and((split == kTrain) == (purpose == kTraining) ? bit_of(split) : 0).ne(0);
  };
  return {{},         labels, at::tensor(vertices, at::kLong).to(labels.device()), mask(kTrain), mask(kValidation),
          mask(kTest)};
}

/// The caller gets copies, which it may change; on a GPU, making them waits for nothing.
Outputs run_pass(Session::State& state, Purpose purpose) {
  Outputs& kept = state.outputs[purpose];
  if (!kept.labels.defined()) kept = all_but_scores(state.job, purpose);
  return {state.job.forward(purpose, state.epoch, state.time, nullptr, {}, &state.sums),
          kept.labels.clone(),
          kept.vertices.clone(),
          kept.train_mask.clone(),
          kept.val_mask.clone(),
          kept.test_mask.clone()};
}

}  // namespace

int Session::rank() const { return state_->job.transport().rank(); }
int Session::size() const { return state_->job.transport().size(); }
Model& Session::model() const { return state_->job.model(); }
std::int64_t Session::epochs() const { return state_->job.config().train.epochs; }
double Session::learning_rate() const { return state_->job.config().train.lr; }
std::filesystem::path Session::output() const { return state_->job.config().output; }
std::int64_t Session::train_size() const { return state_->job.info().split_sizes[kTrain]; }
std::int64_t Session::val_size() const { return state_->job.info().split_sizes[kValidation]; }
std::int64_t Session::test_size() const { return state_->job.info().split_sizes[kTest]; }

Outputs Session::train_pass() {
  state_->job.transport().set_phase("epoch " + std::to_string(++state_->epoch));
  Outputs outputs = run_pass(*state_, kTraining);
  state_->scores = outputs.scores;
  return outputs;
}

void Session::backward(const at::Tensor& loss) {
  const at::Tensor scores = std::exchange(state_->scores, {});
  if (!scores.defined()) throw ContractError("backward follows a train_pass, once");
  if (!loss.defined() || loss.numel() != 1) throw ContractError("the loss must be one number");

  // The other ranks need this one's part of backward, even if its loss has none of its scores.
  const at::Tensor total = loss.sum() + scores.narrow(0, 0, 0).sum();
  state_->sums.backward(total, at::ones_like(total), state_->time);
}

Outputs Session::evaluation_pass() { return run_pass(*state_, kEvaluation); }

double Session::sum(double value) {
  const std::vector<double> values = all_gather(state_->job.transport(), value);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void Session::save(const std::filesystem::path& path) {
  agree_with_first(state_->job.transport(), [&] { make_output_folder(std::filesystem::absolute(path).parent_path()); });
  if (rank() == 0)
    write_weights(path, {export_weights(model()), {state_->job.info().schema, record_keys(state_->job.config())}});
}

int run_session(const std::filesystem::path& config, const std::vector<std::string>& overrides,
                const std::function<void(Session&)>& loop) {
  return run_configured("a session", {config, overrides}, [&](Transport& transport, Config settings) {
    settings.plan.drop_ranks = false;
    Platform platform(transport, settings);
    Session::State state(platform, settings);
    agree(transport, [&] {
      if (!state.job.has_work())
        throw InputError({settings.plan.path},
                         "the plan leaves this rank out, and a session needs all; plan with plan.drop_ranks=false");
    });
    Session session(state);
    loop(session);
  });
}

}  // namespace graft
