#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/mm.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <future>
#include <map>
#include <numeric>

#include "runtime/src/device/gpu/emulated/emulated_gpu.hpp"
#include "runtime/src/device/gpu/emulated/torch_device.hpp"
#include "runtime/src/device/gpu/structure_copies.hpp"
#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

/// LibTorch before 2.11 does not say which stream it works on, so there Graft keeps to the default one.
template <class Stream = c10::Stream>
constexpr bool kTellsStream = requires(const Stream& stream) { stream.native_handle(); };

void* native_handle_of(const auto& stream) {
  if constexpr (kTellsStream<std::remove_cvref_t<decltype(stream)>>) return stream.native_handle();
  return nullptr;
}

Gpu& open_gpu(const GpuInfo& info) {
  if (info.emulated) {
    emulated::register_with_torch();
    return emulated::open_gpu(info.index);
  }

  // Never destroyed: at exit, CUDA may be unloaded first.
  static auto* const opened = new std::map<int, std::unique_ptr<Gpu>>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Gpu>& gpu = (*opened)[info.index];
  if (gpu) return *gpu;
  at::globalContext().lazyInitDevice(at::kCUDA);
  gpu = make_cuda_gpu(info.index, [device = at::Device(at::kCUDA, static_cast<at::DeviceIndex>(info.index))] {
    return native_handle_of(c10::impl::VirtualGuardImpl(at::kCUDA).getStream(device));
  });
  return *gpu;
}

PredictionCounts sum_of_slices(ConstMatrix slices) {
  using enum gpu::SliceCounts::Count;
  const std::int64_t classes = slices.width / kCounts;
  const std::vector<double> zeros(classes);
  PredictionCounts counted{.hits = zeros, .predicted = zeros, .actual = zeros};
  for (std::int64_t slice = 0; slice < slices.rows; ++slice) {
    counted.rows += slices.row(slice)[kRows];
    counted.correct += slices.row(slice)[kCorrect];
    for (std::int64_t column = 0; column < classes; ++column) {
      const float* counts = slices.row(slice) + (column * kCounts);
      counted.hits[column] += counts[kHits];
      counted.predicted[column] += counts[kPredicted];
      counted.actual[column] += counts[kActual];
    }
  }
  return counted;
}

/// Dense products are LibTorch's, and so cuBLAS's; all else is a gpu::Job. LibTorch hands out freed memory in the order
/// of the kernels, so scratch space may go while a kernel that uses it is still queued.
class GpuDevice final : public Device {
 public:
  explicit GpuDevice(GpuInfo info) : info_(std::move(info)), gpu_(&open_gpu(info_)), copies_(*this) { gpu_->enter(); }
  GpuDevice(const GpuDevice&) = delete;
  GpuDevice& operator=(const GpuDevice&) = delete;
  ~GpuDevice() override {
    if (std::uncaught_exceptions() == 0) gpu_->wait();
  }

  std::string name() const override { return "cuda:" + std::to_string(info_.index) + " " + info_.name; }
  Gpu* gpu() const override { return gpu_; }
  const GpuInfo* gpu_info() const override { return &info_; }

  std::shared_ptr<float> allocate(std::int64_t count) override {
    const auto tensor = std::make_shared<at::Tensor>(new_matrix(*this, count, 1));
    return {tensor, tensor->data_ptr<float>()};
  }

  ConstMatrix resident(ConstMatrix structure) override {
    return {copies_(structure.values()), structure.rows, structure.width};
  }

  std::unique_ptr<Device> sibling() const override { return std::make_unique<GpuDevice>(info_); }

  Later<ConstMatrix> fetch(ConstMatrix values) override { return fetch(values, {}); }

  PackedMatrix pack(ConstMatrix weight, bool /*forward*/) override { return PackedMatrix::unpacked(weight); }

  void multiply(std::span<const ForwardTerm> terms, const Epilogue& epilogue, RowSet rows, Matrix out) override {
    const at::NoGradGuard plain;
    out = out.first(rows.count);
    at::Tensor result = view(out);
    for (const ForwardTerm& term : terms) {
      const bool adds = &term != terms.data();
      const at::Tensor weight = view(term.weight->source()).t();
      if (term.in.is_sparse()) {
        const at::Tensor by_feature = weight.contiguous();
        reduce(gpu::Sum{.edges = copies_.pattern(*term.in.sparse.pattern, static_cast<Index>(rows.count)),
                        .in = matrix_of(by_feature),
                        .out = out,
                        .weights = values_of(term.in.sparse),
                        .base = adds ? out : Matrix()});
      } else if (adds) {
        result.addmm_(view(term.in.dense.first(rows.count)), weight);
      } else {
        at::mm_out(result, view(term.in.dense.first(rows.count)), weight);
      }
    }
    if (epilogue.bias != nullptr || epilogue.makes_zeros()) activate(epilogue, out, out);
  }

  /// All that is read is read before any input's gradient is written, since that may take its place.
  void multiply_backward(std::span<const BackwardTerm> terms, const OutputGradient& from, RowSet rows) override {
    const at::NoGradGuard plain;
    at::Tensor gradient = view(from.gradient.first(rows.count));
    if (from.epilogue.makes_zeros()) {
      gradient = new_matrix(*this, rows.count, from.gradient.width);
      activate_backward(from.epilogue, from.gradient, from.passed, matrix_of(gradient));
    }
    if (from.bias_gradient != nullptr) view({from.bias_gradient, 1, from.gradient.width}).add_(gradient.sum(0));
    for (const BackwardTerm& term : terms) {
      if (term.weight_gradient.data == nullptr) continue;
      if (term.in.is_sparse()) {
        view(term.weight_gradient).add_(sparse_weight_gradient(term.in, gradient).t());
      } else {
        view(term.weight_gradient).addmm_(gradient.t(), view(term.in.dense.first(rows.count)));
      }
    }
    for (const BackwardTerm& term : terms) {
      if (term.in_gradient.data == nullptr) continue;
      const std::int64_t added = std::min(term.rows_to_add_to, rows.count);
      const at::Tensor weight = view(term.weight->source());
      at::Tensor rest = view(term.in_gradient).slice(0, added, rows.count);
      if (added > 0) view(term.in_gradient.first(added)).addmm_(gradient.slice(0, 0, added), weight);
      at::mm_out(rest, gradient.slice(0, added), weight);
    }
  }

  void activate(const Epilogue& epilogue, ConstMatrix in, Matrix out) override {
    gpu_->run(
        gpu::Activate{.bias = epilogue.bias, .relu = epilogue.relu, .drop = drop_of(epilogue), .in = in, .out = out});
  }

  void mark_positive(ConstMatrix output, BitMatrix passed) override { gpu_->run(gpu::MarkPositive{output, passed}); }

  void activate_backward(const Epilogue& epilogue, ConstMatrix gradient, ConstBitMatrix passed, Matrix out) override {
    if (epilogue.relu) {
      gpu_->run(gpu::ReluGradient{
          .scale = 1 / (1 - epilogue.drop_probability), .passed = passed, .in = gradient, .out = out});
    } else {
      gpu_->run(gpu::Activate{.relu = false, .drop = drop_of(epilogue), .in = gradient, .out = out});
    }
  }

  void drop_sparse(const Epilogue& epilogue, SparseMatrix in, float* out) override {
    gpu_->run(gpu::DropSparse{.drop = drop_of(epilogue),
                              .row_of_entry = copies_(copies_.row_of_entry(*in.pattern)),
                              .column_of_entry = copies_(in.pattern->columns),
                              .in = values_of(in),
                              .out = Matrix{out, in.pattern->entries(), 1}});
  }

  void aggregate(const Aggregation& job) override {
    const ConstMatrix weights{job.weighted ? copies_(job.edges->weights) : nullptr, job.edges->entries(), 1};
    reduce(gpu::Sum{.edges = copies_.pattern(*job.edges),
                    .in = job.in,
                    .out = job.out,
                    .weights = weights,
                    .source_scale = copies_(job.source_scale),
                    .target_scale = copies_(job.target_scale),
                    .base = job.base});
  }

  void gather_rows(std::span<const Index> rows, ConstMatrix in, Matrix out) override {
    gpu_->run(gpu::GatherRows{copies_(rows), in, out});
  }

  void edge_softmax(const EdgeIndex& edges, ConstMatrix scores, Matrix out) override {
    const at::Tensor scratch = new_matrix(*this, edges.edges_of_target.rows(), out.width);
    const Matrix by_target = matrix_of(scratch);
    const Index* targets = copies_(edges.target_of_edge);
    maximum(edges.edges_of_target, scores, by_target);
    gpu_->run(gpu::WithTarget{.kind = gpu::WithTarget::kExponential,
                              .target_of_edge = targets,
                              .targets = by_target,
                              .in = scores,
                              .out = out});
    aggregate({&edges.edges_of_target, out, by_target});
    gpu_->run(gpu::WithTarget{
        .kind = gpu::WithTarget::kQuotient, .target_of_edge = targets, .targets = by_target, .in = out, .out = out});
  }

  void edge_softmax_backward(const EdgeIndex& edges, ConstMatrix output, ConstMatrix gradient, Matrix out) override {
    const at::Tensor means = new_matrix(*this, edges.edges_of_target.rows(), out.width);
    reduce(gpu::Sum{
        .edges = copies_.pattern(edges.edges_of_target), .in = gradient, .out = matrix_of(means), .weights = output});
    gpu_->run(gpu::WithTarget{.kind = gpu::WithTarget::kSoftmaxSlope,
                              .target_of_edge = copies_(edges.target_of_edge),
                              .targets = matrix_of(means),
                              .in = gradient,
                              .out = out,
                              .factor = output});
  }

  void weighted_sum(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, Matrix out) override {
    reduce(gpu::Sum{.edges = copies_.pattern(edges.sources_of_target), .in = in, .out = out, .weights = weights});
  }

  void weighted_sum_backward(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, ConstMatrix gradient,
                             Matrix weights_gradient, Matrix in_gradient) override {
    sum_by_source(edges, weights, gradient, in_gradient);
    gpu_->run(gpu::Dots{.source_of_edge = copies_(edges.sources_of_target.columns),
                        .target_of_edge = copies_(edges.target_of_edge),
                        .sources = in,
                        .targets = gradient,
                        .out = weights_gradient});
  }

  void pair_dots(std::span<const Index> left, std::span<const Index> right, ConstMatrix rows, Matrix out) override {
    gpu_->run(gpu::Dots{copies_(right), copies_(left), rows, rows, out});
  }

  void additive_scores(const EdgeIndex& edges, const AdditiveScores& job, Matrix out) override {
    const at::NoGradGuard plain;
    at::Tensor both = sum_of_ends(edges, job);
    view(out).copy_(at::leaky_relu_(both, job.slope).mul_(view(job.attention)).sum(2));
  }

  void sum_slopes(const EdgeIndex& edges, const AdditiveScores& job, ConstMatrix gradient, Matrix of_sources,
                  Matrix of_targets) override {
    const at::NoGradGuard plain;
    const at::Tensor slopes =
        sum_of_ends(edges, job).gt_(0).mul_(1 - job.slope).add_(job.slope).mul_(view(gradient).unsqueeze(2)).flatten(1);
    aggregate({&edges.edges_of_source, matrix_of(slopes), of_sources});
    aggregate({&edges.edges_of_target, matrix_of(slopes), of_targets});
  }

  void sum_columns(ConstMatrix left, const CentredRows& right, Matrix out) override {
    const at::NoGradGuard plain;
    const at::Tensor centred = view(right.rows) - view({right.centre, 1, out.width});
    at::Tensor factors = left.data == nullptr ? centred : view(left);
    if (right.weights != nullptr) factors = factors * view({right.weights, right.rows.rows, 1});
    view(out)[0].copy_(factors.sum(0));
    view(out)[1].copy_((factors * centred).sum(0));
  }

  void map_columns(const ColumnMap& map, const Epilogue& epilogue, Matrix out) override {
    const at::NoGradGuard plain;
    const auto row = [&](const float* values) { return view({values, 1, out.width}); };
    const at::Tensor mapped = row(map.shift).addcmul(view(map.centred.rows) - row(map.centred.centre), row(map.scale));
    if (map.centred.weights != nullptr) mapped.mul_(view({map.centred.weights, out.rows, 1}));
    if (map.other.data != nullptr) mapped.addcmul_(view(map.other), row(map.other_scale));
    activate(epilogue, matrix_of(mapped), out);
  }

  void maximum(const Csr& edges, ConstMatrix in, Matrix out) override {
    reduce(gpu::Maximum{copies_.pattern(edges), in, out});
  }

  void count_ties(const Csr& edges, ConstMatrix in, ConstMatrix most, Matrix out) override {
    reduce(gpu::TieCounts{.edges = copies_.pattern(edges), .in = in, .out = out, .most = most});
  }

  void spread_over_ties(const Csr& transposed, ConstMatrix in, ConstMatrix most, ConstMatrix shares,
                        Matrix out) override {
    reduce(
        gpu::TieGradient{.edges = copies_.pattern(transposed), .in = in, .out = out, .most = most, .shares = shares});
  }

  Later<double> loss(LossKind kind, const LossJob& job) override {
    const at::Tensor by_row = new_matrix(*this, job.scores.rows, 1);
    gpu_->run(gpu::RowLosses{.kind = kind,
                             .scores = job.scores,
                             .labels = resident(job.labels),
                             .splits = copies_(job.splits),
                             .split = bit_of(job.split),
                             .class_weights = copies_(job.class_weights),
                             .scale = static_cast<float>(job.scale),
                             .gradient = job.gradient,
                             .out = matrix_of(by_row)});
    return [losses = fetch(matrix_of(by_row), by_row), scale = job.scale] {
      const std::span<const float> values = losses().values();
      return scale * std::accumulate(values.begin(), values.end(), 0.0);
    };
  }

  Later<PredictionCounts> count_predictions(LossKind kind, const LossJob& job) override {
    constexpr std::int64_t kRowsPerSlice = 256;
    constexpr std::int64_t kMostThreads = 1 << 16;
    const std::int64_t classes = job.scores.width;
    const at::Tensor verdicts = new_matrix(*this, job.scores.rows, 1);
    const at::Tensor slices = new_matrix(*this, 1 + std::min(job.scores.rows / kRowsPerSlice, kMostThreads / classes),
                                         classes * gpu::SliceCounts::kCounts);
    const gpu::RowVerdicts rows{.kind = kind,
                                .scores = job.scores,
                                .labels = resident(job.labels),
                                .splits = copies_(job.splits),
                                .split = bit_of(job.split),
                                .out = matrix_of(verdicts)};
    gpu_->run(rows);
    gpu_->run(gpu::SliceCounts{rows, matrix_of(slices)});
    return [counts = fetch(matrix_of(slices), slices)] { return sum_of_slices(counts()); };
  }

 private:
  at::Tensor view(ConstMatrix matrix) const { return tensor_of(*this, matrix); }

  /// [edges, heads, head's width], which lives no longer than the call that needs it.
  at::Tensor sum_of_ends(const EdgeIndex& edges, const AdditiveScores& job) {
    const std::int64_t count = std::ssize(edges.target_of_edge);
    const at::Tensor sources = new_matrix(*this, count, job.sources.width);
    const at::Tensor targets = new_matrix(*this, count, job.sources.width);
    gather_rows(edges.sources_of_target.columns, job.sources, matrix_of(sources));
    gather_rows(edges.target_of_edge, job.targets, matrix_of(targets));
    return sources.add_(targets).view({count, job.attention.rows, job.attention.width});
  }

  static ConstMatrix values_of(SparseMatrix sparse) { return {sparse.values, sparse.pattern->entries(), 1}; }

  gpu::Drop drop_of(const Epilogue& epilogue) {
    return {epilogue.drop_probability, epilogue.key, epilogue.drop_probability > 0 ? copies_(epilogue.ids) : nullptr};
  }

  Later<ConstMatrix> fetch(ConstMatrix values, const at::Tensor& owner) {
    const std::shared_ptr<float> host = gpu_->pinned(std::ssize(values.values()));
    const auto copied = std::make_shared<std::promise<void>>();
    gpu_->await(Queue::kDownloads, Queue::kKernels);
    gpu_->download(host.get(), values.data, values.values().size_bytes());
    Later<ConstMatrix> result = [host, values, arrival = copied->get_future().share()] {
      arrival.wait();
      return ConstMatrix{host.get(), values.rows, values.width};
    };
    gpu_->after(Queue::kDownloads, [host, owner, copied] { copied->set_value(); });
    return result;
  }

  void reduce(auto job) {
    const at::Tensor partials = new_matrix(*this, job.edges.piece_count, job.out.width);
    job.edges.partials = partials.data_ptr<float>();
    if constexpr (std::is_same_v<decltype(job), gpu::Sum>) {
      job.form = gpu_->sums().form_for(job, [this](const gpu::Sum& tried, int times) {
        for (int run = 0; run < times; ++run) gpu_->run(tried);
        gpu_->wait();
      });
    }
    gpu_->run(job);
  }

  void sum_by_source(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, Matrix out) {
    reduce(gpu::Sum{.edges = copies_.pattern(edges.targets_of_source),
                    .in = in,
                    .out = out,
                    .weights = weights,
                    .edge_of_entry = copies_(edges.edges_of_source.columns)});
  }

  /// [in, out], from the gradient of the first rows.
  at::Tensor sparse_weight_gradient(const Operand& in, const at::Tensor& gradient) {
    const Csr& pattern = *in.sparse.pattern;
    const std::int64_t missing = pattern.rows() - gradient.size(0);
    const at::Tensor all_rows = missing == 0 ? gradient : at::constant_pad_nd(gradient, {0, 0, 0, missing});
    at::Tensor sums = new_matrix(*this, in.dense.width, gradient.size(1));
    sum_by_source(copies_.entries(pattern, in.dense.width), values_of(in.sparse), matrix_of(all_rows), matrix_of(sums));
    return sums;
  }

  GpuInfo info_;
  Gpu* gpu_;
  StructureCopies copies_;
};

}  // namespace

std::unique_ptr<Device> make_gpu_device(const GpuInfo& info) {
  if (!info.emulated && !at::hasCUDA())
    throw std::runtime_error("this build's LibTorch has no CUDA; build with ./dev build cuda, or set device=cpu");
  return std::make_unique<GpuDevice>(info);
}

std::shared_ptr<void> use_own_stream(const Device& gpu) {
  if (gpu.is_emulated() || !kTellsStream<>) return nullptr;
  const c10::impl::VirtualGuardImpl cuda(at::kCUDA);
  const at::Device device = torch_device(gpu);
  const c10::Stream own = cuda.getStreamFromGlobalPool(device);
  cuda.getStream(device).synchronize();  // the program's tensors are then ready for the new stream
  return {nullptr, [own, guard = std::make_shared<c10::StreamGuard>(own)](void*) mutable {
            if (std::uncaught_exceptions() == 0) own.synchronize();
            guard.reset();
          }};
}

}  // namespace graft
