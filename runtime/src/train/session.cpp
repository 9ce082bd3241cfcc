#include <numeric>

#include "comm/src/transport/control.hpp"
#include "core/src/io/files.hpp"
#include "runtime/src/job/job_start.hpp"
#include "runtime/src/model/weights.hpp"
#include "runtime/src/task/vertex_task.hpp"
#include "runtime/src/train/session_state.hpp"

namespace graft {
namespace {

Outputs all_but_scores(const SetUp& ready, Purpose purpose) {
  const DatasetInfo& info = ready.info;
  const OutputRows outputs = ready.rank->outputs(purpose);
  const Supervision supervision = select_supervision(ready.supervision, outputs);
  const std::int64_t rows = std::ssize(supervision.splits);
  std::vector<std::int64_t> vertices(rows);
  std::ranges::transform(outputs.vertices, vertices.begin(), to_integer);
  at::Tensor labels = at::tensor(supervision.labels, floats_on(ready.rank->device())).view({rows, info.label_width()});
  if (info.schema.task == LabelKind::multiclass) labels = labels.view({rows}).nan_to_num(-1).to(at::kLong);
  const at::Tensor splits = at::tensor(supervision.splits, at::kByte).to(labels.device());
  // A pass covers only its own splits in full.
  const auto mask = [&](Split split) {
    return splits.bitwise_and((split == kTrain) == (purpose == kTraining) ? bit_of(split) : 0).ne(0);
  };
  return {.labels = labels,
          .vertices = at::tensor(vertices, at::kLong).to(labels.device()),
          .train_mask = mask(kTrain),
          .val_mask = mask(kValidation),
          .test_mask = mask(kTest)};
}

/// The caller gets copies, which it may change; on a GPU, making them waits for nothing.
Outputs run_pass(Session::State& state, Purpose purpose) {
  Outputs& cached = state.outputs[purpose];
  if (!cached.labels.defined()) cached = all_but_scores(state.ready, purpose);

  const PassRequest request{.purpose = purpose,
                            .dropout_seed = dropout_seed(state.config.train.seed, state.epoch),
                            .hooks = {.stream = &state.sums}};
  return {.scores = state.ready.rank->forward(request, state.time),
          .labels = cached.labels.clone(),
          .vertices = cached.vertices.clone(),
          .train_mask = cached.train_mask.clone(),
          .val_mask = cached.val_mask.clone(),
          .test_mask = cached.test_mask.clone()};
}

}  // namespace

int Session::rank() const { return state_->transport().rank(); }
int Session::size() const { return state_->transport().size(); }
Model& Session::model() const { return state_->ready.rank->model(); }
std::int64_t Session::epochs() const { return state_->config.train.epochs; }
double Session::learning_rate() const { return state_->config.train.lr; }
std::filesystem::path Session::output() const { return state_->config.output; }
std::int64_t Session::train_size() const { return state_->ready.info.split_sizes[kTrain]; }
std::int64_t Session::val_size() const { return state_->ready.info.split_sizes[kValidation]; }
std::int64_t Session::test_size() const { return state_->ready.info.split_sizes[kTest]; }

Outputs Session::train_pass() {
  state_->transport().set_phase("epoch " + std::to_string(++state_->epoch));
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
  const std::vector<double> values = all_gather(state_->transport(), value);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void Session::save(const std::filesystem::path& path) {
  agree_with_first(state_->transport(), [&] { make_output_folder(std::filesystem::absolute(path).parent_path()); });
  if (rank() == 0)
    write_weights(path, {export_weights(model()), {state_->ready.info.schema, record_keys(state_->config)}});
}

int run_session(const std::filesystem::path& config, const std::vector<std::string>& overrides,
                const std::function<void(Session&)>& loop) {
  return run_configured("a session", {config, overrides}, [&](Transport& transport, Config settings) {
    settings.plan.drop_ranks = false;
    Platform platform(transport, settings);
    Session::State state(platform, settings);
    agree(transport, [&] {
      if (!state.ready.rank->has_work())
        throw InputError({settings.plan.path},
                         "the plan leaves this rank out, and a session needs all; plan with plan.drop_ranks=false");
    });
    Session session(state);
    loop(session);
  });
}

}  // namespace graft
