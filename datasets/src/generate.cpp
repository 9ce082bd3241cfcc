#include <graft/datasets/generate.hpp>

#include <algorithm>
#include <random>
#include <vector>

#include <graft/core/array_file.hpp>
#include <graft/core/files.hpp>

namespace graft {
namespace {

constexpr double kEdgesInsideCommunity = 0.8;
constexpr float kSignal = 0.15F;  // of a class's centre in each feature, against noise of 1

template <class T>
void save(const std::filesystem::path& path, char kind, const std::vector<std::int64_t>& shape,
          const std::vector<T>& values) {
  write_array(path, {kind, sizeof(T)}, shape, std::as_bytes(std::span(values)));
}

/// Sources, then targets. Vertex v is in community v % classes, and the low ids are the hubs.
std::vector<std::int64_t> draw_edges(const GeneratorOptions& options, std::mt19937_64& random) {
  std::uniform_real_distribution<double> uniform;
  const std::int64_t pairs = std::int64_t{options.vertices} * options.degree / 2;
  std::vector<std::int64_t> ends(4 * pairs);
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const std::int64_t one = pair % options.vertices;
    const double draw = uniform(random);
    auto other = static_cast<std::int64_t>(draw * draw * draw * options.vertices);
    const std::int64_t inside = other - (other % options.classes) + (one % options.classes);
    if (uniform(random) < kEdgesInsideCommunity && inside < options.vertices) other = inside;
    ends[pair] = ends[(3 * pairs) + pair] = one;
    ends[pairs + pair] = ends[(2 * pairs) + pair] = other;
  }
  return ends;
}

}  // namespace

void generate_dataset(const GeneratorOptions& options, const std::filesystem::path& folder) {
  make_output_folder(folder);
  std::mt19937_64 random(options.seed);
  const std::vector<std::int64_t> ends = draw_edges(options, random);
  save(folder / "edge_index.npy", 'i', {2, std::ssize(ends) / 2}, ends);

  std::normal_distribution<float> normal;
  std::vector<float> centres(static_cast<std::size_t>(options.classes) * options.features);
  std::ranges::generate(centres, [&] { return kSignal * normal(random); });
  std::vector<float> x(static_cast<std::size_t>(options.vertices) * options.features);
  for (std::size_t at = 0; at < x.size(); ++at) x[at] = centres[at % centres.size()] + normal(random);
  save(folder / "x.npy", 'f', {options.vertices, options.features}, x);

  std::vector<std::int64_t> y(options.vertices);
  std::vector masks(3, std::vector<std::uint8_t>(options.vertices));
  std::discrete_distribution<int> split{2, 1, 1};
  for (Index vertex = 0; vertex < options.vertices; ++vertex) {
    y[vertex] = vertex % options.classes;
    masks[vertex == 0 ? 0 : split(random)][vertex] = 1;
  }
  save(folder / "y.npy", 'i', {options.vertices}, y);
  save(folder / "train_mask.npy", 'b', {options.vertices}, masks[0]);
  save(folder / "val_mask.npy", 'b', {options.vertices}, masks[1]);
  save(folder / "test_mask.npy", 'b', {options.vertices}, masks[2]);
}

}  // namespace graft
