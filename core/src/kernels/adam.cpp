#include "core/src/kernels/adam.hpp"

#include <algorithm>

#include "core/src/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/src/kernels/adam.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Updates `count` values from `first` on, with these `gradients`.
void update_values(const AdamStep& job, const float* gradients, std::int64_t first, std::int64_t count) {
  const hn::ScalableTag<float> d;
  const auto all = [&](float value) HWY_ATTR { return hn::Set(d, value); };
  const auto update = [&](std::int64_t at, const auto& load, const auto& store) HWY_ATTR {
    const auto value = hn::Mul(load(job.out.data + first + at), all(job.decay));
    const auto gradient = hn::MulAdd(all(job.weight_decay), value, load(gradients + at));
    auto mean = load(job.mean.data + first + at);
    auto square = load(job.square.data + first + at);
    mean = hn::MulAdd(all(job.mean_rate), hn::Sub(gradient, mean), mean);
    square = hn::MulAdd(all(job.square_rate), hn::MulSub(gradient, gradient, square), square);
    const auto divisor = hn::MulAdd(hn::Sqrt(square), all(1 / job.square_correction), all(job.epsilon));
    store(mean, job.mean.data + first + at);
    store(square, job.square.data + first + at);
    store(hn::NegMulAdd(all(job.step_size), hn::Div(mean, divisor), value), job.out.data + first + at);
  };

  constexpr auto kLanes = static_cast<std::int64_t>(hn::MaxLanes(d));
  std::int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes)
    update(
        at, [&](const float* from) HWY_ATTR { return hn::LoadU(d, from); },
        [&](auto values, float* to) HWY_ATTR { hn::StoreU(values, d, to); });
  if (at < count)
    update(
        at, [&](const float* from) HWY_ATTR { return hn::LoadN(d, from, count - at); },
        [&](auto values, float* to) HWY_ATTR { hn::StoreN(values, d, to, count - at); });
}

}  // namespace
}  // namespace graft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft {

HWY_EXPORT(update_values);

void adam_step(const AdamStep& job, RowSet rows) {
  constexpr std::int64_t kValuesInTask = 1 << 14;
  const std::int64_t width = job.out.width;
  const std::int64_t rows_in_run = rows.list == nullptr ? 1 + (kValuesInTask / std::max<std::int64_t>(1, width)) : 1;
#pragma omp parallel for if (rows.count * width > 2 * kValuesInTask)
  for (std::int64_t at = 0; at < rows.count; at += rows_in_run)
    HWY_DYNAMIC_DISPATCH(update_values)(job, job.gradient.row(at), rows[at] * width,
                                        std::min(rows_in_run, rows.count - at) * width);
}

}  // namespace graft
#endif
