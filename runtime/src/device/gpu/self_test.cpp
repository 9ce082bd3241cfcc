#include "runtime/src/device/gpu/self_test.hpp"

#include <ATen/ops/tensor.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>

#include "core/src/util/hash.hpp"
#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

constexpr Index kSampleRows = 400;
constexpr std::int64_t kSampleOutputs = 12;

std::vector<float> noise(std::int64_t count, std::uint64_t seed) {
  std::vector<float> values(count);
  for (std::uint64_t i = 0; float& value : values) value = (static_cast<float>(mix(seed, i++) % 65) / 16) - 2;
  return values;
}

/// With empty rows, a row of exactly one piece, and hubs in and out.
Csr sample_graph(Index columns) {
  Csr graph;
  for (Index row = 0; row < kSampleRows; ++row) {
    const std::int64_t degree = row == 3 ? gpu::kPieceEdges : (row % 150 == 7 ? (2 * gpu::kPieceEdges) + row : row % 9);
    for (std::int64_t i = 0; i < degree; ++i)
      graph.columns.push_back(i == 0 ? 0 : static_cast<Index>(mix(row, i) % columns));
    graph.end_row();
  }
  graph.weights = noise(graph.entries(), 1);
  return graph;
}

/// The structure that the kernels work on at one width.
struct Sample {
  explicit Sample(std::int64_t columns) : width(columns), sparse(sample_graph(static_cast<Index>(columns))) {
    for (Index row = 0; row < kSampleRows; ++row) {
      ids.push_back(static_cast<GlobalId>(mix(2, row)));
      splits.push_back(bit_of(row % 3 == 0 ? kTest : kTrain));
      classes.push_back(static_cast<float>(row % width));
      for (std::int64_t c = 0; c < width; ++c)
        labels.push_back((row + c) % 5 == 0 ? NAN : static_cast<float>((row + c) % 2));
    }
  }

  std::int64_t width;
  EdgeIndex edges{sample_graph(kSampleRows), kSampleRows};
  Csr sparse;
  std::vector<float> scales = noise(kSampleRows, 3);
  std::vector<float> class_weights = noise(width, 4);
  std::vector<GlobalId> ids;
  std::vector<SplitBits> splits;
  std::vector<float> classes;
  std::vector<float> labels;
};

/// Runs all kernels on one device, and keeps their results by name.
class Trial {
 public:
  Trial(const Device& device, const Sample& sample) : device_(device.sibling()), sample_(&sample) {
    try_aggregation();
    try_attention();
    try_norms();
    try_products();
    try_losses();
  }

  const std::map<std::string, at::Tensor>& results() const { return results_; }

 private:
  Matrix input(std::int64_t rows, std::int64_t width) {
    return matrix_of(inputs_.emplace_back(
        at::tensor(noise(rows * width, inputs_.size() + 10)).view({rows, width}).to(torch_device(*device_))));
  }

  Matrix input() { return input(kSampleRows, sample_->width); }

  /// It starts as noise, so a value that a kernel should have set, or left, shows.
  Matrix result(const std::string& name, std::int64_t rows, std::int64_t width) {
    input(rows, width);
    return matrix_of(results_[name] = inputs_.back());
  }

  Matrix result(const std::string& name) { return result(name, kSampleRows, sample_->width); }

  void try_aggregation() {
    const EdgeIndex& index = sample_->edges;
    const Matrix in = input();
    const Matrix gradient = input();
    device_->aggregate({&index.sources_of_target, in, result("aggregation")});
    const Matrix scaled = result("scaled aggregation");
    device_->aggregate({.edges = &index.targets_of_source,
                        .in = in,
                        .out = scaled,
                        .source_scale = sample_->scales,
                        .target_scale = sample_->scales,
                        .base = scaled.first(300),
                        .weighted = true});
    device_->gather_rows(index.target_of_edge, in, result("gathering", count_of(index.target_of_edge), in.width));
    const Matrix most = result("maximum");
    device_->maximum(index.sources_of_target, in, most);
    device_->count_ties(index.sources_of_target, in, most, result("counting ties"));
    device_->spread_over_ties(index.targets_of_source, in, most, gradient, result("maximum's gradient"));
  }

  void try_attention() {
    const EdgeIndex& index = sample_->edges;
    const std::int64_t edges = count_of(index.target_of_edge);
    const std::int64_t heads = sample_->width % 2 == 0 ? 2 : 1;
    const Matrix in = input();
    const Matrix gradient = input();
    const Matrix scores = input(edges, heads);
    const Matrix attention = result("softmax", edges, heads);
    device_->edge_softmax(index, scores, attention);
    device_->edge_softmax_backward(index, attention, scores, result("softmax's gradient", edges, heads));
    device_->weighted_sum(index, scores, in, result("weighted sum"));
    const Matrix of_weights = result("attention's gradient", edges, heads);
    device_->weighted_sum_backward(index, scores, in, gradient, of_weights, result("weighted sum's gradient"));
    const AdditiveScores additive{in, gradient, input(heads, in.width / heads), 0.25F};
    device_->additive_scores(index, additive, result("additive scores", edges, heads));
    const Matrix of_sources = result("slopes by source");
    device_->sum_slopes(index, additive, scores, of_sources, result("slopes by target"));
  }

  void try_norms() {
    const Matrix vectors = input(4, sample_->width);
    const Matrix other = input();
    const CentredRows centred{input(), vectors.row(0), input(kSampleRows, 1).data};
    device_->sum_columns({}, centred, result("moments", 2, other.width));
    device_->sum_columns(other, centred, result("a norm's sums", 2, other.width));
    device_->map_columns({centred, vectors.row(1), vectors.row(2), other, vectors.row(3)}, {.relu = true},
                         result("norm"));
  }

  void try_products() {
    const Matrix in = input();
    const Epilogue dropout{.drop_probability = 0.3F, .key = 5, .ids = sample_->ids};
    device_->activate(dropout, in, result("dropout"));
    device_->activate_backward(dropout, in, {}, result("dropout's gradient"));
    const SparseMatrix sparse{&sample_->sparse, input(sample_->sparse.entries(), 1).data};
    device_->drop_sparse(dropout, sparse, result("sparse dropout", sample_->sparse.entries(), 1).data);

    // The values are multiples of 1/16, and dropout doubles them, so the products are exact even in TF32, and both
    // devices put ReLU's zeros in the same places.
    const RowSet rows{kSampleRows - 100};
    const Matrix weight = input(kSampleOutputs, in.width);
    const PackedMatrix forward = device_->pack(weight, true);
    const PackedMatrix backward = device_->pack(weight, false);
    const Operand mostly_zeros{{nullptr, in.rows, in.width}, sparse};
    const Epilogue epilogue{
        .bias = input(1, kSampleOutputs).data, .relu = true, .drop_probability = 0.5F, .key = 6, .ids = sample_->ids};
    const Matrix out = result("product", kSampleRows, kSampleOutputs);
    device_->multiply(std::array{ForwardTerm{{in}, &forward}, ForwardTerm{mostly_zeros, &forward}}, epilogue, rows,
                      out);
    const BitMatrix bits = bits_of(inputs_.emplace_back(new_bits(*device_, kSampleRows, kSampleOutputs)));
    device_->mark_positive(out, bits);
    const std::array terms{
        BackwardTerm{.in = {in},
                     .weight = &backward,
                     .in_gradient = result("input's gradient"),
                     .rows_to_add_to = 50,
                     .weight_gradient = result("weight's gradient", weight.rows, in.width)},
        BackwardTerm{.in = mostly_zeros, .weight_gradient = result("sparse weight's gradient", weight.rows, in.width)}};
    device_->multiply_backward(
        terms, {input(kSampleRows, kSampleOutputs), epilogue, bits, result("bias's gradient", 1, kSampleOutputs).data},
        rows);
  }

  void try_losses() {
    const Matrix scores = input();
    for (const LossKind kind : {LossKind::cross_entropy, LossKind::binary_cross_entropy, LossKind::squared_error}) {
      const std::string name = fmt::format("loss {}", static_cast<int>(kind) + 1);
      const ConstMatrix labels = kind == LossKind::cross_entropy
                                     ? ConstMatrix{sample_->classes.data(), kSampleRows, 1}
                                     : ConstMatrix{sample_->labels.data(), kSampleRows, scores.width};
      const LossJob job{.scores = scores,
                        .labels = labels,
                        .splits = sample_->splits,
                        .gradient = result(name + "'s gradient"),
                        .scale = 0.5,
                        .class_weights = sample_->class_weights};
      results_[name] = at::tensor(device_->loss(kind, job)());

      const PredictionCounts counted = device_->count_predictions(kind, job)();
      std::vector counts{counted.rows, counted.correct};
      for (const auto* by_class : {&counted.hits, &counted.predicted, &counted.actual})
        counts.insert(counts.end(), by_class->begin(), by_class->end());
      results_[name + "'s counts"] = at::tensor(counts);
    }
  }

  std::unique_ptr<Device> device_;
  const Sample* sample_;
  std::vector<at::Tensor> inputs_;
  std::map<std::string, at::Tensor> results_;
};

bool is_same_in_all(std::span<const Trial> trials, const std::string& name, const at::Tensor& result) {
  return std::ranges::all_of(trials, [&](const Trial& trial) { return result.equal(trial.results().at(name)); });
}

/// Writes and reads rows past 2^31 values.
bool handles_large_matrices(const Device& gpu) {
  constexpr std::int64_t kWidth = 1024;
  constexpr Index kRows = (1 << 21) + 8;
  const Csr last_two{{0, 2}, {kRows - 2, kRows - 1}};
  const std::unique_ptr<Device> handle = gpu.sibling();
  Device& device = *handle;
  const at::Tensor large = new_matrix(device, kRows, kWidth).fill_(-1);
  large[kRows - 1].fill_(3);
  device.activate({.relu = true}, matrix_of(large), matrix_of(large));
  const at::Tensor sum = new_matrix(device, 1, kWidth);
  device.aggregate({&last_two, matrix_of(large), matrix_of(sum)});
  return sum.eq(3).all().item<bool>();
}

}  // namespace

std::vector<std::string> test_kernels(Device& device, bool thorough) {
  constexpr double kTolerance = 1e-4;
  constexpr double kLargeBytes = 10e9;
  std::vector<std::string> faults;
  for (const std::int64_t width : thorough ? std::vector{1, 2, 7, 40, 41, 100, 256, 602} : std::vector{6, 40}) {
    const Sample sample(width);
    const Trial expected(cpu_device(), sample);
    const Trial first(device, sample);
    std::vector<Trial> repeats;
    for (const gpu::SumForm form : gpu::kSumForms) {
      device.gpu()->sums().insist_on(form);
      if (thorough || form == gpu::kSumForms.back()) repeats.emplace_back(device, sample);
    }
    device.gpu()->sums().insist_on({});

    for (const auto& [name, wanted] : expected.results()) {
      const at::Tensor& found = first.results().at(name);
      const auto error = found.cpu().sub(wanted).abs().max().item<double>();
      if (!(error <= kTolerance * wanted.abs().max().item<double>())) {
        faults.push_back(fmt::format("the {} of width {} is off by {:.3g}", name, width, error));
      } else if (!is_same_in_all(repeats, name, found)) {
        faults.push_back(
            fmt::format("the {} of width {} differs between runs, or between the forms of a kernel", name, width));
      }
    }
  }

  if (thorough && !device.is_emulated() && device.gpu()->free_bytes() > kLargeBytes && !handles_large_matrices(device))
    faults.emplace_back("a matrix of over 2^31 values gives wrong sums");
  return faults;
}

}  // namespace graft
