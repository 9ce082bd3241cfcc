#include "core/src/kernels/rates.hpp"
#include "core/src/util/buffer.hpp"
#include "runtime/src/device/device.hpp"

namespace graft {
namespace {

class CpuDevice final : public Device {
 public:
  std::string name() const override { return "cpu " + instruction_set(); }
  Gpu* gpu() const override { return nullptr; }
  const GpuInfo* gpu_info() const override { return nullptr; }

  std::shared_ptr<float> allocate(std::int64_t count) override { return make_buffer<float>(count); }
  ConstMatrix resident(ConstMatrix structure) override { return structure; }
  std::unique_ptr<Device> sibling() const override { return std::make_unique<CpuDevice>(); }
  Later<ConstMatrix> fetch(ConstMatrix values) override {
    return [values] { return values; };
  }

  PackedMatrix pack(ConstMatrix weight, bool forward) override {
    return forward ? PackedMatrix::of_transpose(weight) : PackedMatrix::of(weight);
  }
  void multiply(std::span<const ForwardTerm> terms, const Epilogue& epilogue, RowSet rows, Matrix out) override {
    graft::multiply(terms, epilogue, rows, out);
  }

  void multiply_backward(std::span<const BackwardTerm> terms, const OutputGradient& from, RowSet rows) override {
    graft::multiply_backward(terms, from, rows);
  }
  void activate(const Epilogue& epilogue, ConstMatrix in, Matrix out) override { graft::activate(epilogue, in, out); }
  void mark_positive(ConstMatrix output, BitMatrix passed) override { graft::mark_positive(output, passed); }
  void activate_backward(const Epilogue& epilogue, ConstMatrix gradient, ConstBitMatrix passed, Matrix out) override {
    graft::activate_backward(epilogue, gradient, passed, out);
  }

  void drop_sparse(const Epilogue& epilogue, SparseMatrix in, float* out) override {
    graft::drop_sparse(epilogue, in, out);
  }
  void aggregate(const Aggregation& job) override { graft::aggregate(job); }
  void gather_rows(std::span<const Index> rows, ConstMatrix in, Matrix out) override {
    graft::gather_rows(rows, in, out);
  }

  void pair_dots(std::span<const Index> left, std::span<const Index> right, ConstMatrix rows, Matrix out) override {
    graft::pair_dots(left, right, rows, out);
  }

  void edge_softmax(const EdgeIndex& edges, ConstMatrix scores, Matrix out) override {
    graft::edge_softmax(edges, scores, out);
  }
  void edge_softmax_backward(const EdgeIndex& edges, ConstMatrix output, ConstMatrix gradient, Matrix out) override {
    graft::edge_softmax_backward(edges, output, gradient, out);
  }

  void weighted_sum(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, Matrix out) override {
    graft::weighted_sum(edges, weights, in, out);
  }
  void weighted_sum_backward(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, ConstMatrix gradient,
                             Matrix weights_gradient, Matrix in_gradient) override {
    graft::weighted_sum_backward(edges, weights, in, gradient, weights_gradient, in_gradient);
  }

  void additive_scores(const EdgeIndex& edges, const AdditiveScores& job, Matrix out) override {
    graft::additive_scores(edges, job, out);
  }
  void sum_slopes(const EdgeIndex& edges, const AdditiveScores& job, ConstMatrix gradient, Matrix of_sources,
                  Matrix of_targets) override {
    graft::sum_slopes(edges, job, gradient, of_sources, of_targets);
  }

  void sum_columns(ConstMatrix left, const CentredRows& right, Matrix out) override {
    graft::sum_columns(left, right, out);
  }
  void map_columns(const ColumnMap& map, const Epilogue& epilogue, Matrix out) override {
    graft::map_columns(map, epilogue, out);
  }

  void maximum(const Csr& edges, ConstMatrix in, Matrix out) override { graft::maximum(edges, in, out); }
  void count_ties(const Csr& edges, ConstMatrix in, ConstMatrix most, Matrix out) override {
    graft::count_ties(edges, in, most, out);
  }
  void spread_over_ties(const Csr& transposed, ConstMatrix in, ConstMatrix most, ConstMatrix shares,
                        Matrix out) override {
    graft::spread_over_ties(transposed, in, most, shares, out);
  }
  Later<double> loss(LossKind kind, const LossJob& job) override {
    const double total = kind == LossKind::cross_entropy   ? cross_entropy(job)
                         : kind == LossKind::squared_error ? squared_error(job)
                                                           : binary_cross_entropy(job);
    return [total] { return total; };
  }
  Later<PredictionCounts> count_predictions(LossKind kind, const LossJob& job) override {
    return [counts = graft::count_predictions(kind, job)] { return counts; };
  }
};

}  // namespace

Device& cpu_device() {
  static CpuDevice device;
  return device;
}

}  // namespace graft
