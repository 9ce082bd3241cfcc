#include "core/src/kernels/loss.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/src/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/src/kernels/loss.cpp"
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

float class_weight(const LossJob& job, std::int64_t index) {
  return job.class_weights.empty() ? 1 : job.class_weights[index];
}

/// Adds `loss_of(row)` over the split's rows, in an order that no thread count changes, and zeroes the other gradients.
double sum_over_rows(const LossJob& job, const auto& loss_of) {
  std::vector<double> losses((job.scores.rows + kRowsPerTask - 1) / kRowsPerTask);
#pragma omp parallel for if (losses.size() > 1)
  for (std::int64_t task = 0; task < std::ssize(losses); ++task) {
    double loss = 0;
    for (std::int64_t row = task * kRowsPerTask; row < std::min(job.scores.rows, (task + 1) * kRowsPerTask); ++row) {
      if ((job.splits[row] & bit_of(job.split)) == 0) {
        std::fill_n(job.gradient.row(row), job.gradient.width, 0.0F);
      } else {
        loss += loss_of(row);
      }
    }
    losses[task] = loss;
  }
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

struct Term {
  double loss;
  double slope;
};

double sum_over_entries(const LossJob& job, const auto& term_of) {
  return sum_over_rows(job, [&](std::int64_t row) {
    double loss = 0;
    for (std::int64_t column = 0; column < job.scores.width; ++column) {
      const float label = job.labels.row(row)[column];
      const Term term = std::isnan(label) ? Term{0, 0} : term_of(column, job.scores.row(row)[column], label);
      loss += term.loss;
      job.gradient.row(row)[column] = static_cast<float>(job.scale * term.slope);
    }
    return job.scale * loss;
  });
}

}  // namespace

HWY_EXPORT(highest);
HWY_EXPORT(row_loss);

double cross_entropy(const LossJob& job) {
  return sum_over_rows(job, [&](std::int64_t row) {
    const auto label = static_cast<Index>(*job.labels.row(row));
    const double weight = job.scale * class_weight(job, label);
    return weight * HWY_DYNAMIC_DISPATCH(row_loss)(job.scores.row(row), job.scores.width, label,
                                                   static_cast<float>(weight), job.gradient.row(row));
  });
}

double binary_cross_entropy(const LossJob& job) {
  return sum_over_entries(job, [&](std::int64_t column, float score, float label) {
    const float weight = label == 0 ? 1 : class_weight(job, column);
    const float wrong = label == 0 ? score : -score;  // the log-odds of the wrong answer
    const float small = std::exp(-std::abs(wrong));
    const float chance = (wrong > 0 ? 1 : small) / (1 + small);
    return Term{weight * (std::max(wrong, 0.0F) + std::log1p(small)), weight * (label == 0 ? chance : -chance)};
  });
}

double squared_error(const LossJob& job) {
  return sum_over_entries(job, [](std::int64_t, float score, float label) {
    const double error = static_cast<double>(score) - label;
    return Term{error * error, 2 * error};
  });
}

Index best_class(std::span<const float> scores) {
  const auto best = std::ranges::find(scores, HWY_DYNAMIC_DISPATCH(highest)(scores.data(), scores.size()));
  return best == scores.end() ? 0 : static_cast<Index>(best - scores.begin());
}

}  // namespace graft
#endif
