#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/src/kernels/aggregate.hpp"
#include "core/src/kernels/columns.hpp"
#include "core/src/kernels/edges.hpp"
#include "core/src/kernels/loss.hpp"
#include "core/src/kernels/prediction_counts.hpp"
#include "core/src/kernels/product.hpp"
#include "runtime/src/device/gpu/gpu.hpp"

namespace graft {

/// A result that may still be on its way to the host. Calling it waits.
template <class T>
using Later = std::function<T()>;

/// Where a rank computes. The functions are the kernels of graft/core/kernels, and may return before they are done.
///
/// Matrices of rows and parameters lie in the device's memory. *Structure* lies in the host's: patterns, indices,
/// scales, ids and labels. A GPU needs copies of it, and the Device that is shown the structure owns them. So whatever
/// owns some structure also owns a Device, from `sibling`, shows it no other structure, and destroys it first.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  /// None for the processor.
  virtual Gpu* gpu() const = 0;
  /// Null for the processor.
  virtual const GpuInfo* gpu_info() const = 0;
  bool is_emulated() const { return gpu_info() != nullptr && gpu_info()->emulated; }
  /// Whether products take a list of rows, or sums that they form themselves. A GPU is quicker with all rows at once.
  bool takes_row_lists() const { return gpu() == nullptr; }

  virtual std::shared_ptr<float> allocate(std::int64_t count) = 0;
  /// Structure as a matrix in the device's memory.
  virtual ConstMatrix resident(ConstMatrix structure) = 0;
  /// The same processor or GPU, with no copies of structure yet.
  virtual std::unique_ptr<Device> sibling() const = 0;
  /// The values in the host's memory. `values` and the result must both live while they are read.
  virtual Later<ConstMatrix> fetch(ConstMatrix values) = 0;

  /// An [out, in] weight, made ready for `multiply` or for `multiply_backward`.
  virtual PackedMatrix pack(ConstMatrix weight, bool forward) = 0;
  virtual void multiply(std::span<const ForwardTerm> terms, const Epilogue& epilogue, RowSet rows, Matrix out) = 0;
  virtual void multiply_backward(std::span<const BackwardTerm> terms, const OutputGradient& from, RowSet rows) = 0;
  virtual void activate(const Epilogue& epilogue, ConstMatrix in, Matrix out) = 0;
  virtual void mark_positive(ConstMatrix output, BitMatrix passed) = 0;
  virtual void activate_backward(const Epilogue& epilogue, ConstMatrix gradient, ConstBitMatrix passed, Matrix out) = 0;
  virtual void drop_sparse(const Epilogue& epilogue, SparseMatrix in, float* out) = 0;
  virtual void aggregate(const Aggregation& job) = 0;
  virtual void gather_rows(std::span<const Index> rows, ConstMatrix in, Matrix out) = 0;
  virtual void pair_dots(std::span<const Index> left, std::span<const Index> right, ConstMatrix rows, Matrix out) = 0;
  virtual void edge_softmax(const EdgeIndex& edges, ConstMatrix scores, Matrix out) = 0;
  virtual void edge_softmax_backward(const EdgeIndex& edges, ConstMatrix output, ConstMatrix gradient, Matrix out) = 0;
  virtual void weighted_sum(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, Matrix out) = 0;
  virtual void weighted_sum_backward(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, ConstMatrix gradient,
                                     Matrix weights_gradient, Matrix in_gradient) = 0;
  virtual void additive_scores(const EdgeIndex& edges, const AdditiveScores& job, Matrix out) = 0;
  virtual void sum_slopes(const EdgeIndex& edges, const AdditiveScores& job, ConstMatrix gradient, Matrix of_sources,
                          Matrix of_targets) = 0;
  /// The vectors of these two lie in the device's memory.
  virtual void sum_columns(ConstMatrix left, const CentredRows& right, Matrix out) = 0;
  virtual void map_columns(const ColumnMap& map, const Epilogue& epilogue, Matrix out) = 0;
  virtual void maximum(const Csr& edges, ConstMatrix in, Matrix out) = 0;
  virtual void count_ties(const Csr& edges, ConstMatrix in, ConstMatrix most, Matrix out) = 0;
  virtual void spread_over_ties(const Csr& transposed, ConstMatrix in, ConstMatrix most, ConstMatrix shares,
                                Matrix out) = 0;
  virtual Later<double> loss(LossKind kind, const LossJob& job) = 0;
  /// It reads the job's scores, labels and split alone.
  virtual Later<PredictionCounts> count_predictions(LossKind kind, const LossJob& job) = 0;
};

/// The processor, which has no state.
Device& cpu_device();

/// For one thread at a time.
std::unique_ptr<Device> make_gpu_device(const GpuInfo& info);

/// While the result lives, LibTorch and Graft give the calling thread's kernels a stream of their own. The default one
/// would wait for every other stream of the process that is not marked otherwise.
std::shared_ptr<void> use_own_stream(const Device& gpu);

}  // namespace graft
