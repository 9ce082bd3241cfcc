#include "runtime/src/model/pass_access.hpp"

#include <algorithm>

#include "runtime/src/device/gpu/gpu.hpp"
#include "runtime/src/model/pass_state.hpp"

namespace graft {
namespace {

at::Tensor integers_on(const Device& device, const auto& values, const auto& integer_of) {
  const at::Tensor integers = at::empty({std::ssize(values)}, at::kLong);
  std::ranges::transform(values, integers.data_ptr<std::int64_t>(), integer_of);
  return integers.to(torch_device(device));
}

}  // namespace

at::Device PassAccess::device() const { return torch_device(state_->device()); }

std::uint64_t PassAccess::seed() const { return state_->settings().dropout_seed; }

bool PassAccess::is_traced() const { return state_->settings().traced_calls == nullptr; }

at::Tensor PassAccess::vertex_ids() const {
  return integers_on(state_->device(), state_->backend().schedule().ids, [](GlobalId id) { return to_integer(id); });
}

at::Tensor PassAccess::uniform_draws(std::uint64_t key, const at::Tensor& ids, const std::optional<at::Tensor>& targets,
                                     std::int64_t width) const {
  constexpr std::int64_t kLeastParallelValues = 1 << 14;
  at::Tensor draws = new_matrix(state_->device(), ids.numel(), width);
  if (draws.numel() == 0) return draws;
  const at::Tensor own_ids = ids.contiguous();
  const at::Tensor own_targets = targets ? targets->contiguous() : at::Tensor();
  const gpu::UniformDraws job{key,
                              own_ids.data_ptr<std::int64_t>(),
                              targets ? own_targets.data_ptr<std::int64_t>() : nullptr,
                              width,
                              {draws.data_ptr<float>(), draws.numel(), 1}};
  if (Gpu* gpu = state_->device().gpu()) {
    gpu->run(job);
    return draws;
  }
#pragma omp parallel for if (job.out.rows > kLeastParallelValues)
  for (std::int64_t at = 0; at < job.out.rows; ++at) job.out.data[at] = job.draw(at);
  return draws;
}

at::Tensor PassAccess::degrees() const { return state_->backend().degrees(); }

at::Tensor PassAccess::source_ids(int step, int relation) const {
  PreparedSchedule& schedule = state_->backend().schedule();
  const std::shared_ptr<const StepEdges> edges = schedule.edges(step, relation);
  return integers_on(state_->device(), edges->index.sources_of_target.columns,
                     [&](Index source) { return to_integer(edges->rows.id_of(source, schedule.ids)); });
}

at::Tensor PassAccess::target_ids(int step, int relation) const {
  const std::shared_ptr<const StepEdges> edges = state_->backend().schedule().edges(step, relation);
  return integers_on(state_->device(), edges->index.target_of_edge,
                     [&](Index row) { return to_integer(edges->rows.targets[row]); });
}

at::Tensor PassAccess::target_rows(int step, int relation) const {
  state_->backend().use_whole_targets(step);
  return integers_on(state_->device(), state_->backend().schedule().edges(step, relation)->index.target_of_edge,
                     std::identity());
}

std::optional<at::Tensor> PassAccess::multiplicities(int step, int relation) const {
  const std::shared_ptr<const StepEdges> edges = state_->backend().schedule().edges(step, relation);
  if (!edges->is_sampled) return {};
  return EdgeOperations(state_->backend().exchange(), edges).column(&StepEdges::multiplicities);
}

void PassAccess::note_work(int step, const TensorWork& work) const {
  state_->step(step);
  state_->backend().note_work(step, work);
}

}  // namespace graft
