#include <graft/core/kernels/loss.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loss.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// After highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace graft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
constexpr std::size_t kLanes = hn::MaxLanes(Floats());

float highest(const float* scores, std::size_t width) {
  const Floats d;
  auto most = hn::Set(d, scores[0]);
  for (std::size_t at = 0; at < width; at += kLanes)
    most = hn::Max(most, hn::LoadNOr(most, d, scores + at, width - at));
  return hn::ReduceMax(d, most);
}

float row_loss(const float* scores, std::size_t width, Index label, float weight, float* gradient) {
  // Smaller terms count for nothing, and would fill the gradient with denormal numbers, which are slow to multiply.
  constexpr float kLeastExponent = -50;
  const Floats d;
  const float most = highest(scores, width);
  auto sums = hn::Zero(d);
  for (std::size_t at = 0; at < width; at += kLanes) {
    const auto exponent = hn::Sub(hn::LoadN(d, scores + at, width - at), hn::Set(d, most));
    auto term = hn::IfThenZeroElse(hn::Lt(exponent, hn::Set(d, kLeastExponent)), hn::Exp(d, exponent));
    term = hn::IfThenElseZero(hn::FirstN(d, width - at), hn::IfThenElse(hn::IsNaN(exponent), exponent, term));
    sums = hn::Add(sums, term);
    hn::StoreN(term, d, gradient + at, width - at);
  }
  const float sum = hn::ReduceSum(d, sums);
  for (std::size_t at = 0; at < width; at += kLanes) {
    hn::StoreN(hn::Mul(hn::LoadN(d, gradient + at, width - at), hn::Set(d, weight / sum)), d, gradient + at,
               width - at);
  }
  gradient[label] -= weight;
  return std::log(sum) + (most - scores[label]);
}

}  // namespace
}  // namespace graft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft {
namespace {
constexpr std::int64_t kRowsPerTask = 1024;
}

HWY_EXPORT(highest);
HWY_EXPORT(row_loss);

double cross_entropy(ConstMatrix scores, std::span<const Index> labels, std::span<const SplitBits> splits,
                     double weight, Matrix gradient) {
  std::vector<double> losses((scores.rows + kRowsPerTask - 1) / kRowsPerTask);
#pragma omp parallel for if (losses.size() > 1)
  for (std::int64_t task = 0; task < std::ssize(losses); ++task) {
    double loss = 0;
    for (std::int64_t row = task * kRowsPerTask; row < std::min(scores.rows, (task + 1) * kRowsPerTask); ++row) {
      if ((splits[row] & bit_of(kTrain)) == 0) {
        std::fill_n(gradient.row(row), gradient.width, 0.0F);
      } else {
        loss += HWY_DYNAMIC_DISPATCH(row_loss)(scores.row(row), scores.width, labels[row], static_cast<float>(weight),
                                               gradient.row(row));
      }
    }
    losses[task] = loss;
  }
  return weight * std::accumulate(losses.begin(), losses.end(), 0.0);
}

std::vector<double> count_correct(ConstMatrix scores, std::span<const Index> labels,
                                  std::span<const SplitBits> splits) {
  std::vector<double> correct(kSplits.size());
  double* counts = correct.data();
#pragma omp parallel for reduction(+ : counts[ : kSplits.size()]) if (scores.rows > kRowsPerTask)
  for (std::int64_t row = 0; row < scores.rows; ++row) {
    if (splits[row] == 0) continue;
    const float* at_label = scores.row(row) + labels[row];
    if (*at_label != HWY_DYNAMIC_DISPATCH(highest)(scores.row(row), scores.width)) continue;
    if (std::find(scores.row(row), at_label, *at_label) != at_label) continue;
    for (const Split split : kSplits) counts[split] += (splits[row] & bit_of(split)) != 0 ? 1 : 0;
  }
  return correct;
}

}  // namespace graft
#endif
