#pragma once

#include <cmath>

#include "core/src/kernels/dropout_mask.hpp"
#include "runtime/src/device/gpu/jobs.hpp"
#include "runtime/src/device/gpu/lanes.hpp"

/// The kernels whose threads each compute some values of `out` by themselves.
namespace graft::gpu {

GRAFT_KERNEL float small_exp(float exponent) { return exponent < kLeastExponent ? 0.0F : expf(exponent); }

inline int lanes_of(const WithTarget& job) {
  return lanes_for(job.out.width, job.targets.data, job.in.data, job.out.data, job.factor.data);
}

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> value(const WithTarget& job, Cell edge) {
  const auto in = Lanes<kLanes>::load(edge.in(job.in));
  const auto target = Lanes<kLanes>::load(Cell{job.target_of_edge[edge.row], edge.column}.in(job.targets));
  if (job.kind == WithTarget::kExponential)
    return Lanes<kLanes>::of([&](int lane) { return small_exp(in[lane] - target[lane]); });
  if (job.kind == WithTarget::kQuotient) return Lanes<kLanes>::of([&](int lane) { return in[lane] / target[lane]; });
  const auto factor = Lanes<kLanes>::load(edge.in(job.factor));
  return Lanes<kLanes>::of([&](int lane) { return factor[lane] * (in[lane] - target[lane]); });
}

inline int lanes_of(const GatherRows& job) { return lanes_for(job.out.width, job.in.data, job.out.data); }

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> value(const GatherRows& job, Cell cell) {
  return Lanes<kLanes>::load(Cell{job.rows[cell.row], cell.column}.in(job.in));
}

inline int lanes_of(const Activate& job) { return lanes_for(job.out.width, job.in.data, job.out.data, job.bias); }

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> value(const Activate& job, Cell cell) {
  const RowMask mask(job.drop.probability, job.drop.key, job.drop.ids, cell.row);
  const auto in = Lanes<kLanes>::load(cell.in(job.in));
  const auto bias = job.bias == nullptr ? Lanes<kLanes>{} : Lanes<kLanes>::load(job.bias + cell.column);
  return Lanes<kLanes>::of([&](int lane) {
    const float sum = in[lane] + bias[lane];
    return (job.relu && sum < 0) || !mask.keeps(cell.column + lane) ? 0.0F : sum * mask.scale;
  });
}

inline int lanes_of(const ReluGradient& job) { return lanes_for(job.out.width, job.in.data, job.out.data); }

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> value(const ReluGradient& job, Cell cell) {
  const std::uint32_t passed =
      job.passed.data[(cell.row * job.passed.width) + (cell.column / 32)] >> (cell.column % 32);
  const auto gradient = Lanes<kLanes>::load(cell.in(job.in));
  return Lanes<kLanes>::of([&](int lane) { return ((passed >> lane) & 1U) != 0 ? gradient[lane] * job.scale : 0.0F; });
}

template <class Job, int kLanes>
struct Map {
  Job job;

  std::int64_t threads() const { return job.out.rows * (job.out.width / kLanes); }

  GRAFT_KERNEL void operator()(std::int64_t thread) const {
    const Cell cell = cell_of<kLanes>(thread, job.out.width);
    value<kLanes>(job, cell).store(cell.in(job.out));
  }
};

inline int lanes_of(const MarkPositive& job) { return lanes_for(job.in.width, job.in.data); }

/// A thread for each word.
template <int kLanes>
struct Map<MarkPositive, kLanes> {
  MarkPositive job;

  std::int64_t threads() const { return job.out.rows * job.out.width; }

  GRAFT_KERNEL void operator()(std::int64_t thread) const {
    const Cell word = cell_of<1>(thread, job.out.width);
    std::uint32_t bits = 0;
    for (int bit = 0; bit < 32 && (32 * word.column) + bit < job.in.width; bit += kLanes) {
      const auto values = Lanes<kLanes>::load(Cell{word.row, (32 * word.column) + bit}.in(job.in));
      GRAFT_UNROLLED
      for (int lane = 0; lane < kLanes; ++lane) bits |= (values[lane] > 0 ? 1U : 0U) << (bit + lane);
    }
    job.out.data[thread] = bits;
  }
};

inline int lanes_of(const Dots& job) {
  return lanes_for(job.sources.width / job.out.width, job.sources.data, job.targets.data);
}

/// A thread for each edge and head.
template <int kLanes>
struct Map<Dots, kLanes> {
  Dots job;

  std::int64_t threads() const { return job.out.rows * job.out.width; }

  GRAFT_KERNEL void operator()(std::int64_t thread) const {
    const Cell edge = cell_of<1>(thread, job.out.width);
    const std::int64_t head_width = job.sources.width / job.out.width;
    const float* source = Cell{job.source_of_edge[edge.row], edge.column * head_width}.in(job.sources);
    const float* target = Cell{job.target_of_edge[edge.row], edge.column * head_width}.in(job.targets);
    float dot = 0;
    for (std::int64_t column = 0; column < head_width; column += kLanes) {
      const auto left = Lanes<kLanes>::load(source + column);
      const auto right = Lanes<kLanes>::load(target + column);
      GRAFT_UNROLLED
      for (int lane = 0; lane < kLanes; ++lane) dot += left[lane] * right[lane];
    }
    *edge.in(job.out) = dot;
  }
};

GRAFT_KERNEL float value(const DropSparse& job, std::int64_t entry) {
  const RowMask mask(job.drop.probability, job.drop.key, job.drop.ids, job.row_of_entry[entry]);
  return mask.keeps(job.column_of_entry[entry]) ? job.in.data[entry] * mask.scale : 0.0F;
}

GRAFT_KERNEL float softmax_loss(const RowLosses& job, std::int64_t row) {
  const float* scores = Cell{row, 0}.in(job.scores);
  float* gradient = Cell{row, 0}.in(job.gradient);
  const auto label = static_cast<Index>(job.labels.data[row]);
  const float weight = job.class_weights == nullptr ? 1.0F : job.class_weights[label];
  float most = scores[0];
  float sum = 0;
  for (std::int64_t c = 1; c < job.scores.width; ++c) most = fmaxf(most, scores[c]);
  for (std::int64_t c = 0; c < job.scores.width; ++c) sum += small_exp(scores[c] - most);
  for (std::int64_t c = 0; c < job.scores.width; ++c)
    gradient[c] = job.scale * weight * ((small_exp(scores[c] - most) / sum) - (c == label ? 1.0F : 0.0F));
  return weight * (logf(sum) + (most - scores[label]));
}

GRAFT_KERNEL float value(const RowLosses& job, std::int64_t row) {
  const bool counts = (job.splits[row] & job.split) != 0;
  if (counts && job.kind == LossKind::cross_entropy) return softmax_loss(job, row);
  float loss = 0;
  for (Cell cell{row, 0}; cell.column < job.scores.width; ++cell.column) {
    float slope = 0;
    const float label = counts ? *cell.in(job.labels) : NAN;
    const float score = *cell.in(job.scores);
    if (!std::isnan(label) && job.kind == LossKind::squared_error) {
      loss += (score - label) * (score - label);
      slope = 2 * (score - label);
    } else if (!std::isnan(label)) {
      const float weight = label == 0 || job.class_weights == nullptr ? 1.0F : job.class_weights[cell.column];
      const float wrong = label == 0 ? score : -score;
      loss += weight * ((wrong < 0 ? 0.0F : wrong) + log1pf(expf(-fabsf(wrong))));
      slope = (label == 0 ? weight : -weight) / (1 + expf(-wrong));
    }
    *cell.in(job.gradient) = job.scale * slope;
  }
  return loss;
}

GRAFT_KERNEL float value(const RowVerdicts& job, std::int64_t row) {
  if ((job.splits[row] & job.split) == 0) return -1;
  const float* scores = Cell{row, 0}.in(job.scores);
  if (job.kind == LossKind::cross_entropy) {
    std::int64_t best = 0;
    for (std::int64_t c = 1; c < job.scores.width; ++c) best = scores[c] > scores[best] ? c : best;
    return static_cast<float>(best);
  }
  const float* labels = Cell{row, 0}.in(job.labels);
  for (std::int64_t c = 0; job.kind == LossKind::binary_cross_entropy && c < job.scores.width; ++c) {
    if (!std::isnan(labels[c]) && (scores[c] > 0) != (labels[c] == 1)) return 0;
  }
  return 1;
}

GRAFT_KERNEL float value(const AdamStep& job, std::int64_t at) {
  const float parameter = job.decay * job.out.data[at];
  const float gradient = job.gradient.data[at] + (job.weight_decay * parameter);
  const float mean = job.mean.data[at] += job.mean_rate * (gradient - job.mean.data[at]);
  const float square = job.square.data[at] =
      ((1 - job.square_rate) * job.square.data[at]) + (job.square_rate * gradient * gradient);
  return parameter - (job.step_size * mean / ((sqrtf(square) / job.square_correction) + job.epsilon));
}

GRAFT_KERNEL float value(const UniformDraws& job, std::int64_t at) { return job.draw(at); }

/// A thread for each slice and class.
struct CountSlices {
  SliceCounts job;

  std::int64_t threads() const { return job.out.rows * job.rows.scores.width; }

  GRAFT_KERNEL void operator()(std::int64_t thread) const {
    const RowVerdicts& rows = job.rows;
    const Cell task = cell_of<1>(thread, rows.scores.width);
    const auto own = static_cast<float>(task.column);
    float counts[SliceCounts::kCounts]{};
    const auto add = [&](SliceCounts::Count count, bool does) { counts[count] += does ? 1.0F : 0.0F; };

    for (Cell cell = task; cell.row < rows.scores.rows; cell.row += job.out.rows) {
      const float verdict = rows.out.data[cell.row];
      if (verdict < 0) continue;
      const bool has_classes = rows.kind == LossKind::cross_entropy;
      const float label = has_classes ? rows.labels.data[cell.row] : *cell.in(rows.labels);
      add(SliceCounts::kRows, true);
      add(SliceCounts::kCorrect, verdict == (has_classes ? label : 1));
      if (std::isnan(label)) continue;
      if (rows.kind == LossKind::squared_error) {
        const float error = *cell.in(rows.scores) - label;
        counts[SliceCounts::kHits] += error * error;
        add(SliceCounts::kActual, true);
        continue;
      }
      const bool predicted = has_classes ? verdict == own : *cell.in(rows.scores) > 0;
      const bool actual = label == (has_classes ? own : 1);
      add(SliceCounts::kHits, predicted && actual);
      add(SliceCounts::kPredicted, predicted);
      add(SliceCounts::kActual, actual);
    }
    GRAFT_UNROLLED
    for (int count = 0; count < SliceCounts::kCounts; ++count)
      job.out.data[(thread * SliceCounts::kCounts) + count] = counts[count];
  }
};

/// For an `out` of one column.
template <class Job>
struct MapRows {
  Job job;

  std::int64_t threads() const { return job.out.rows; }
  GRAFT_KERNEL void operator()(std::int64_t row) const { job.out.data[row] = value(job, row); }
};

}  // namespace graft::gpu
