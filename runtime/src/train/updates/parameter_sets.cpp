#include "runtime/src/train/updates/parameter_sets.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <graft/runtime/model.hpp>

#include "comm/src/transport/control.hpp"
#include "core/src/io/array_file.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/job/saved_rows.hpp"
#include "runtime/src/model/weights.hpp"
#include "runtime/src/ops/shared_rows.hpp"

namespace graft {
namespace {

Rank first_worker(const PreparedRank& rank) { return Rank{rank.collectives().plan().ranks().front()}; }

/// Collective: rank 0 gets the `value` of the first rank that has work, since it may have been left out itself.
template <class Make>
std::invoke_result_t<Make> from_first_worker(const PreparedRank& rank, const Make& value) {
  using Value = std::invoke_result_t<Make>;
  Transport& transport = rank.transport();
  const Rank worker = first_worker(rank);
  if (transport.rank() == 0) return worker == 0 ? value() : receive_value<Value>(transport, worker);
  if (transport.rank() == worker) send_bytes(transport, kFirstRank, serialize(value()));
  return {};
}

}  // namespace

std::vector<at::Tensor> ReplicatedParameters::tensors() const { return rank_->model().parameters(); }

void ReplicatedParameters::add_gradient_norms(std::vector<at::Tensor>& norms, TimeSpent& /*time*/) const {
  for (const at::Tensor& parameter : tensors()) {
    if (parameter.grad().defined()) norms.push_back(parameter.grad().norm());
  }
}

void ReplicatedParameters::step(const Update& update) {
  optimizer_->set_epoch(update.epoch);
  optimizer_->step();
}

void ReplicatedParameters::swap_with_best() {
  if (!best_.empty())
    import_weights(rank_->model(), std::exchange(best_, export_weights(rank_->model())), "the best weights");
}

bool ReplicatedParameters::is_finite() const {
  if (rank_->transport().rank() != first_worker(*rank_)) return true;
  std::vector<at::Tensor> all = tensors();
  for (const NamedTensor& buffer : held_buffers_ ? *held_buffers_ : export_buffers(rank_->model()))
    all.push_back(at::tensor(buffer.values));
  return std::ranges::all_of(all, has_finite_values) && optimizer_->is_finite();
}

void ReplicatedParameters::gather(bool best, std::vector<NamedTensor>& weights) const {
  std::ranges::move(from_first_worker(*rank_, [&] { return best && !best_.empty() ? best_ : this->weights(); }),
                    std::back_inserter(weights));
}

void ReplicatedParameters::save(TrainingState& state, const Checkpoints* /*checkpoints*/) {
  TrainingState own = from_first_worker(*rank_, [&] { return snapshot(); });
  state.weights = std::move(own.weights);
  state.moments = std::move(own.moments);
  state.best_weights = std::move(own.best_weights);
  state.own_state = std::move(own.own_state);
}

void ReplicatedParameters::restore(const TrainingState& state, const std::filesystem::path& /*folder*/) {
  agree(rank_->transport(), [&] {
    import_weights(rank_->model(), state.weights, "the checkpoint");
    best_ = state.best_weights;
    optimizer_->restore(state);
  });
}

TrainingState ReplicatedParameters::snapshot() const {
  TrainingState state{.weights = weights(), .best_weights = best_};
  optimizer_->save(state);
  return state;
}

void ReplicatedParameters::hold_buffers() {
  if (!held_buffers_) held_buffers_ = export_buffers(rank_->model());
}

std::vector<NamedTensor> ReplicatedParameters::weights() const {
  std::vector<NamedTensor> all = export_parameters(rank_->model());
  std::ranges::copy(held_buffers_ ? *held_buffers_ : export_buffers(rank_->model()), std::back_inserter(all));
  return all;
}

OwnedParameters::OwnedParameters(const PreparedRank& rank, const TrainOptions& options)
    : rank_(&rank), rows_(rank.learned_rows()), adam_({rows_->values()}, options, rank.device().gpu()) {}

void OwnedParameters::add_gradient_norms(std::vector<at::Tensor>& norms, TimeSpent& time) const {
  if (const at::Tensor gradient = trained().grad(); gradient.defined())
    norms.push_back(sum_over_ranks(rank_->exchange(time), gradient.norm().square()).sqrt());
}

void OwnedParameters::step(const Update& update) {
  adam_.states().front().steps = update.number - 1;  // the file of rows holds no count
  adam_.set_epoch(update.epoch);
  const SelectedRows& selection = rows_->selection();
  selection.values.defined() ? adam_.step_rows(selection) : adam_.step();
  trained().mutable_grad().reset();
}

void OwnedParameters::note_best() {
  const at::Tensor latest = rows_->values().detach();
  best_ = best_.defined() ? best_.copy_(latest) : latest.clone();
}

void OwnedParameters::swap_with_best() {
  if (best_.defined()) rows_->values().set_data(std::exchange(best_, rows_->values().detach()));
}

bool OwnedParameters::is_finite() const { return has_finite_values(rows_->values()); }

void OwnedParameters::gather(bool best, std::vector<NamedTensor>& weights) const {
  pool_trim();  // rank 0 is about to hold them all
  weights.push_back(rows_->gather(best ? best_or_latest() : rows_->values()));
}

std::vector<at::Tensor> OwnedParameters::saved_parts() {
  const AdamState& moments = adam_.started_state(0);
  return {rows_->values().detach(), best_or_latest(), moments.mean, moments.square};
}

void OwnedParameters::save(TrainingState& state, const Checkpoints* checkpoints) {
  state.rows_hash = rows_->write(checkpoints != nullptr ? checkpoints->reserve_rows(state.epoch) : "", saved_parts());
}

void OwnedParameters::restore(const TrainingState& state, const std::filesystem::path& folder) {
  note_best();
  rows_->read(folder / rows_name(state.epoch), saved_parts());
}

OwnedRows OwnedParameters::snapshot() {
  return {{rows_->owned().begin(), rows_->owned().end()}, values_of(at::cat(saved_parts(), 1))};
}

void OwnedParameters::save_snapshots(std::span<const OwnedRows> parts, const DatasetInfo& info,
                                     const Checkpoints& checkpoints, TrainingState& state,
                                     std::vector<NamedTensor>& best) {
  const std::int64_t width = info.schema.learned_width;
  std::vector<float> whole(info.vertices * kSavedParts * width);
  NamedTensor rows{kLearnedRowsName, {info.vertices, width}, std::vector<float>(info.vertices * width)};
  for (const OwnedRows& part : parts) {
    for (auto row = part.values.begin(); const GlobalId vertex : part.ids) {
      std::copy_n(row, kSavedParts * width, whole.begin() + (to_integer(vertex) * kSavedParts * width));
      std::copy_n(row + width, width, rows.values.begin() + (to_integer(vertex) * width));
      row += kSavedParts * width;
    }
  }

  const std::filesystem::path path = checkpoints.reserve_rows(state.epoch);
  write_array(path, 'f', {info.vertices, kSavedParts * width}, whole);
  state.rows_hash = hash_of_rows_file(path);
  best.push_back(std::move(rows));
}

}  // namespace graft
