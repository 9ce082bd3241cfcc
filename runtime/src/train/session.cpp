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

Outputs run_pass(Session::State& state, Purpose purpose) {
  PreparedRank& rank = *state.ready.rank;
  std::shared_ptr<Scorer>& scorer = state.scorers[purpose];
  if (!scorer) scorer = rank.scorer(*state.ready.task, state.ready.supervision, purpose);
  const PassRequest request{.purpose = purpose,
                            .dropout_seed = dropout_seed(state.config.train.seed, state.epoch),
                            .hooks = {.stream = &state.sums}};
  return scorer->with_labels(rank.forward(request, state.time), state.epoch, state.time);
}

}  // namespace

Session::State::State(Platform& platform, Config settings, SetUpOptions options)
    : ready([&] {
        std::vector<Choice> resumed;
        agree_with_first(platform.transport(), [&] {
          const std::optional<Checkpoint> stored =
              settings.overwrite ? std::nullopt : newest_whole_checkpoint(settings.output);
          if (stored && stored->history.epochs.empty()) resumed = settings_to_resume(*stored, settings);
        });
        broadcast(platform.transport(), resumed);
        settings.plan.drop_ranks = false;
        options.purposes = {kTraining, kEvaluation};
        options.inspect = [this](const Dataset& read) {
          dataset = fingerprint(read);
          notes = notes_of_training(read);
        };
        return set_up(platform, with_choices(std::move(settings), resumed, model_types()), options);
      }()),
      sums(*ready.rank, {}, ready.plan.streamed_steps) {
  notes.schema = ready.info.schema;
  notes.keys = record_keys(config);
  agree(transport(), [&] {
    if (!ready.rank->has_work())
      throw InputError({config.plan.path},
                       "the plan leaves this rank out, and a session needs all; plan with plan.drop_ranks=false");
  });
}

Checkpoints Session::State::checkpoints() {
  if (!folder) folder.emplace(config.output);
  return Checkpoints(*folder);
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

std::int64_t Session::epoch() const { return state_->epoch; }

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
  if (LearnedRows* rows = state_->ready.rank->learned_rows())
    rows->update(state_->config.train, state_->config.train.lr, state_->epoch);
}

Outputs Session::evaluation_pass() { return run_pass(*state_, kEvaluation); }

double Session::sum(double value) {
  const std::vector<double> values = all_gather(state_->transport(), value);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void Session::save(const std::filesystem::path& path) {
  agree_with_first(state_->transport(), [&] { make_output_folder(std::filesystem::absolute(path).parent_path()); });
  SavedWeights saved{export_weights(model()), state_->notes};
  if (const LearnedRows* rows = state_->ready.rank->learned_rows()) saved.tensors.push_back(rows->gather(false));
  if (rank() == 0) write_weights(path, std::move(saved));
}

void Session::save_checkpoint(const std::string& own_state) {
  const Config& config = state_->config;
  std::filesystem::path rows_path;
  LearnedRows* const rows = state_->ready.rank->learned_rows();
  agree_with_first(state_->transport(), [&] {
    const Checkpoints checkpoints = state_->checkpoints();
    if (!state_->has_checkpoints && !checkpoints.epochs().empty()) {
      if (!config.overwrite)
        throw InputError({config.output},
                         "it holds an earlier run's checkpoint; resume from it first, choose another output, or add "
                         "overwrite=true");
      checkpoints.set_aside_after(-1, kEarlierEnding);
    }
    checkpoints.set_aside_after(state_->epoch);
    if (rows != nullptr) rows_path = checkpoints.reserve_rows(state_->epoch);
  });
  const std::uint64_t rows_hash = rows != nullptr ? rows->save(rows_path) : 0;
  agree_with_first(state_->transport(), [&] {
    state_->checkpoints().write(
        {.settings = in_brief(config),
         .dataset = state_->dataset,
         .state = {.epoch = state_->epoch, .weights = export_weights(model()), .own_state = own_state},
         .rows_hash = rows_hash});
    if (state_->folder) remove_earlier_files(*state_->folder);
  });
  state_->has_checkpoints = true;
}

std::optional<std::string> Session::resume() {
  const Config& config = state_->config;
  std::vector<TrainingState> found;  // one or none
  agree_with_first(state_->transport(), [&] {
    if (std::error_code absent; !std::filesystem::is_directory(config.output, absent)) return;
    std::optional<Checkpoint> checkpoint = state_->checkpoints().read();
    if (!checkpoint) return;
    if (!checkpoint->history.epochs.empty())
      throw InputError({config.output}, "its checkpoint is not a session's; go on with it through train.resume=true");
    require_same_dataset(*checkpoint, state_->dataset, config);

    found.push_back(std::move(checkpoint->state));
  });
  broadcast(state_->transport(), found);
  if (found.empty()) return {};

  agree(state_->transport(), [&] { import_weights(model(), found.front().weights, config.output); });
  state_->epoch = found.front().epoch;
  if (LearnedRows* rows = state_->ready.rank->learned_rows()) rows->restore(config.output / rows_name(state_->epoch));
  state_->has_checkpoints = true;
  return std::move(found.front().own_state);
}

int run_session(const std::filesystem::path& config, const std::vector<std::string>& overrides,
                const std::function<void(Session&)>& loop) {
  return run_configured("a session", {config, overrides}, [&](Transport& transport, Config settings) {
    Platform platform(transport, settings);
    Session::State state(platform, std::move(settings));
    Session session(state);
    loop(session);
  });
}

}  // namespace graft
