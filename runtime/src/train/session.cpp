#include <numeric>

#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/io/files.hpp"
#include "runtime/src/job/job_start.hpp"
#include "runtime/src/job/saved_rows.hpp"
#include "runtime/src/model/weights.hpp"
#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/output/run_folder.hpp"
#include "runtime/src/train/session_state.hpp"

namespace graft {
namespace {

/// With what was chosen for the checkpoint that the session may go on from.
Config session_config(Transport& transport, Config settings) {
  std::vector<Choice> resumed;
  agree_with_first(transport, [&] {
    const std::optional<Checkpoint> stored =
        settings.overwrite ? std::nullopt : newest_whole_checkpoint(settings.output);
    if (stored) resumed = settings_to_resume(*stored, settings);
  });
  broadcast(transport, resumed);
  settings.plan.drop_ranks = settings.plan.defers_gradients = false;
  return with_choices(std::move(settings), resumed, model_types());
}

JobRequest noting_dataset(JobRequest request, Session::State& state) {
  request.inspect = [&state](const Dataset& dataset) {
    state.checkpoint.dataset = fingerprint(dataset);
    state.notes = notes_of_training(dataset);
  };
  return request;
}

/// Keeps an earlier run's checkpoints from being taken for the session's, or from being lost.
void make_room_for_checkpoint(Session::State& state, std::int64_t epoch) {
  const Checkpoints& checkpoints = state.checkpoints();
  if (!state.has_checkpoints && !checkpoints.epochs().empty()) {
    if (!state.config.overwrite)
      throw InputError({state.config.output},
                       "it holds an earlier run's checkpoint; resume from it first, choose another output, or add "
                       "overwrite=true");
    checkpoints.set_aside_after(-1, kEarlierEnding);
  }
  checkpoints.set_aside_after(epoch);
}

}  // namespace

Session::State::State(Platform& platform, const Config& settings, const JobRequest& request, JobSources& sources)
    : ready(set_up(platform, session_config(platform.transport(), settings), noting_dataset(request, *this), sources)),
      learner(ready) {
  notes.schema = ready.schema_of_weights;
  notes.keys = record_keys(config);
  checkpoint.settings = in_brief(config);
  agree(transport(), [&] {
    if (!ready.rank->has_work())
      throw InputError({config.plan.path},
                       "the plan leaves this rank out, and a session needs all; plan with plan.drop_ranks=false");
  });
}

const Checkpoints& Session::State::checkpoints() {
  if (!folder) folder.emplace(config.output);
  return checkpoints_in_folder ? *checkpoints_in_folder : checkpoints_in_folder.emplace(*folder);
}

void Session::State::finish_update() {
  if (std::exchange(awaits_step, false) && learner.owned() != nullptr) learner.owned()->step(learner.update());
}

int Session::rank() const { return state_->transport().rank(); }
int Session::size() const { return state_->transport().size(); }
Model& Session::model() const { return state_->ready.rank->model(); }
std::int64_t Session::epochs() const { return state_->config.train.epochs; }
double Session::learning_rate() const { return state_->config.train.lr; }
std::filesystem::path Session::output() const { return state_->config.output; }
std::int64_t Session::train_size() const { return state_->ready.info.split_sizes[kTrain]; }
std::int64_t Session::val_size() const { return state_->ready.info.split_sizes[kValidation]; }
std::int64_t Session::test_size() const { return state_->ready.info.split_sizes[kTest]; }

std::int64_t Session::updates_in_epoch() const { return state_->learner.updates_in_epoch(); }

std::int64_t Session::epoch() const { return state_->learner.updates(); }

std::int64_t Session::batch_size() const {
  return state_->ready.task->batching().labels_in(std::max<std::int64_t>(1, epoch()));
}

Outputs Session::train_pass() {
  state_->finish_update();
  state_->learner.count_updates(1);
  state_->transport().set_phase("epoch " + std::to_string(epoch()));
  state_->pass = {};
  state_->pass = state_->learner.train(epoch(), state_->time);
  Outputs outputs = state_->pass.batch().with_labels(std::exchange(state_->pass.scores, {}), state_->time);
  state_->scores = outputs.scores;
  return outputs;
}

void Session::backward(const at::Tensor& loss) {
  const at::Tensor scores = std::exchange(state_->scores, {});
  if (!scores.defined()) throw ContractError("backward follows a train_pass, once");
  if (!loss.defined() || loss.numel() != 1) throw ContractError("the loss must be one number");

  // The other ranks need this one's part of backward, even if its loss has none of its scores.
  const at::Tensor total = loss.sum() + scores.narrow(0, 0, 0).sum();
  state_->learner.backward(total, at::ones_like(total), state_->time);
  state_->loss = total.detach();
  state_->awaits_step = true;
}

void Session::step() {
  if (!std::exchange(state_->awaits_step, false))
    throw ContractError("step follows a backward, once, and before the next pass");
  state_->learner.step();
}

Outputs Session::evaluation_pass() {
  state_->finish_update();
  return state_->learner.scorer(kEvaluation).with_labels(state_->learner.evaluate(state_->time, epoch()), state_->time);
}

double Session::sum(double value) {
  const std::vector<double> values = all_gather(state_->transport(), value);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void Session::save(const std::filesystem::path& path) {
  agree_with_first(state_->transport(), [&] { make_output_folder(std::filesystem::absolute(path).parent_path()); });
  state_->finish_update();
  SavedWeights saved{state_->learner.gather_weights(false), state_->notes};
  if (rank() == 0) write_weights(path, std::move(saved));
}

void Session::save_checkpoint(const std::string& own_state) {
  State& state = *state_;
  state.finish_update();
  const std::int64_t whole_epochs = epoch() / state.learner.updates_in_epoch();
  agree_with_first(state.transport(), [&] { make_room_for_checkpoint(state, whole_epochs); });

  Checkpoint checkpoint = state.checkpoint;
  const double loss = sum(state.loss.defined() ? state.loss.item<double>() : 0);
  History& history = checkpoint.history;
  if (history.epochs.empty() || history.epochs.back().epoch != whole_epochs) {
    history.epochs = {
        {.epoch = whole_epochs, .loss = loss, .lr = state.adam().rate(std::max<std::int64_t>(1, whole_epochs))}};
    history.best = {};  // nothing has compared these epochs with it
  }
  checkpoint.state = state.learner.save(rank() == 0 ? &state.checkpoints() : nullptr);
  checkpoint.state.own_state = own_state;
  agree_with_first(state.transport(), [&] {
    state.checkpoints().write(checkpoint);
    if (state.folder) remove_earlier_files(*state.folder);
  });
  state.has_checkpoints = true;
}

std::optional<std::string> Session::resume() {
  State& state = *state_;
  std::optional<Checkpoint> stored;
  agree_with_first(state.transport(), [&] {
    if (std::error_code absent; std::filesystem::is_directory(output(), absent)) stored = state.checkpoints().read();
    if (!stored) return;
    compare_settings(*stored, state.config, {state.checkpoints().path(stored->state.epoch)});
    require_same_dataset(*stored, state.checkpoint.dataset, state.config);
  });
  std::vector<std::string> own_state;  // one or none
  if (stored) own_state.push_back(std::move(stored->state.own_state));
  broadcast(state.transport(), own_state);
  if (own_state.empty()) return {};

  state.finish_update();
  Checkpoint found = std::move(stored).value_or(Checkpoint());
  found.state.moments.resize(state.adam().states().size());  // a program's own optimizer has left none
  state.checkpoint.history = std::move(found.history);
  state.learner.restore(std::move(found.state));
  state.loss.reset();
  state.has_checkpoints = true;
  return std::move(own_state.front());
}

int run_session(const std::filesystem::path& config, const std::vector<std::string>& overrides,
                const std::function<void(Session&)>& loop) {
  return run_configured("a session", {config, overrides}, [&](Transport& transport, const Config& settings) {
    Platform platform(transport, settings);
    JobSources sources;
    Session::State state(platform, settings, {}, sources);
    Session session(state);
    loop(session);
  });
}

}  // namespace graft
