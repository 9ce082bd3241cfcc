#include "gradient_sums.hpp"

#include <graft/comm/all_reduce.hpp>

namespace graft {

GradientSums::GradientSums(Job& job) : job_(&job) {
  if (job.plan().reduction.has_one_rank()) return;
  for (const at::Tensor& parameter : job.model().parameters()) {
    if (!parameter.requires_grad()) continue;
    hooks_.emplace_back(parameter, parameter.register_hook([this, index = hooks_.size()](const at::Tensor& gradient) {
      const at::Tensor sum = gradient.clone(at::MemoryFormat::Contiguous);
      const std::span values(sum.data_ptr<float>(), sum.numel());
      under_way_.push_back(
          {hooks_[index].first, sum,
           start_all_reduce(job_->transport(), job_->plan().reduction, values, std::make_shared<at::Tensor>(sum))});
    }));
  }
}

GradientSums::~GradientSums() {
  for (const auto& [parameter, hook] : hooks_) parameter.remove_hook(hook);
}

void GradientSums::backward(const at::Tensor& output, const at::Tensor& gradient, TimeSpent& time) {
  job_->model().zero_grad();
  {
    const Timed timed(time, "backward");
    output.backward(gradient);
  }
  const Timed timed(time, "wait for gradients", &TimeSpent::waiting_for_gradients);
  for (const Sum& sum : under_way_) {
    sum.done->wait();
    sum.parameter.mutable_grad() = sum.values;
  }
  under_way_.clear();
}

}  // namespace graft
