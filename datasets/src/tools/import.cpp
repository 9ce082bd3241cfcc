#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "core/src/io/array_file.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/raw_dataset.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/tools/tools.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPartialMark = ".partial-";

/// Removes what imports into `whole` left when they were killed. One that still runs holds its folder's lock.
void remove_abandoned(const fs::path& whole) {
  const std::string start = whole.filename().string() + kPartialMark;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(whole.parent_path(), ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(start) || !parse_integer(name.substr(start.size())) || !entry.is_directory(ignored)) continue;
    try {
      const FolderLock lock(entry.path());
      fs::remove_all(entry.path(), ignored);
    } catch (const InputError&) {
      continue;
    }
  }
}

void write_edges(const EdgeList& edges, const fs::path& folder) {
  std::int64_t count = 0;
  edges.scan([&](std::span<Edge> slice) { count += std::ssize(slice); });
  ArrayWriter index(folder / "edge_index.npy", {'i', sizeof(std::int64_t)}, {2, count});
  std::vector<std::int64_t> ends;
  for (const auto end : {&Edge::source, &Edge::target}) {
    edges.scan([&](std::span<Edge> slice) {
      ends.resize(slice.size());
      std::ranges::transform(slice, ends.begin(), end);
      index.write(ends);
    });
  }

  index.commit();
  if (!edges.weighted) return;
  ArrayWriter file(folder / "edge_weight.npy", {}, {count});
  std::vector<float> weights;
  edges.scan([&](std::span<Edge> slice) {
    weights.resize(slice.size());
    std::ranges::transform(slice, weights.begin(), &Edge::weight);
    file.write(weights);
  });
  file.commit();
}

void write_labels(const Dataset& dataset, const fs::path& folder) {
  const DatasetInfo& info = dataset.info;
  if (info.schema.task == LabelKind::multiclass) {
    std::vector<std::int64_t> classes(dataset.labels.size());
    std::ranges::transform(dataset.labels, classes.begin(),
                           [](float label) { return std::isnan(label) ? -1 : static_cast<std::int64_t>(label); });
    write_array(folder / "y.npy", 'i', {info.vertices}, classes);
  } else {
    write_array(folder / "y.npy", 'f', {info.vertices, info.label_width()}, dataset.labels);
    write_text_array(folder / "task.npy", std::vector{name_of(info.schema.task)});
  }

  if (!info.schema.output_names.empty()) write_text_array(folder / "class_names.npy", info.schema.output_names);
  for (const Split split : kSplits) {
    std::vector<std::uint8_t> mask(dataset.splits.size());
    std::ranges::transform(dataset.splits, mask.begin(), [&](SplitBits bits) { return (bits & bit_of(split)) != 0; });
    write_array(folder / (std::string(kMaskNames[split]) + ".npy"), 'b', {info.vertices}, mask);
  }
}

void write_plain(const DatasetOptions& options, const fs::path& folder) {
  const ReadRequest request{options, Requires::topology};
  RawDataset raw = read_raw(request);
  const Dataset dataset = interpret_vertices(raw, request);
  write_array(folder / "graft_version.npy", 'i', {1}, std::vector{kPlainVersion});
  write_edges(raw.edges, folder);
  if (raw.has_reverses) write_array(folder / "undirected.npy", 'b', {1}, std::vector<std::uint8_t>{1});
  // Without features, the ids also tell how many vertices there are.
  std::vector<std::string> counted;
  for (Index vertex = 0; !dataset.features && dataset.ids.empty() && vertex < dataset.info.vertices; ++vertex)
    counted.push_back(dataset.id_of(vertex));
  if (!dataset.ids.empty() || !counted.empty())
    write_text_array(folder / "ids.npy", counted.empty() ? dataset.ids : counted);
  if (!dataset.labels.empty()) write_labels(dataset, folder);
  if (!dataset.features) return;
  ArrayWriter features(folder / "x.npy", {}, {dataset.features->rows(), dataset.features->width()});
  dataset.features->scan([&](std::int64_t, Matrix slice) { features.write(std::as_bytes(slice.values())); });
  features.commit();
  if (!raw.feature_names.empty()) write_text_array(folder / "feature_names.npy", raw.feature_names);
}

}  // namespace

void import_dataset(const DatasetOptions& options, const fs::path& folder) {
  const fs::path whole = (fs::weakly_canonical(fs::absolute(folder)) / "").parent_path();
  if (std::error_code absent;
      fs::exists(whole, absent) && !(fs::is_directory(whole, absent) && fs::is_empty(whole, absent)))
    throw InputError({folder}, "it exists; name a new folder");
  const fs::path partial = whole.string() + kPartialMark + std::to_string(getpid());
  remove_abandoned(whole);
  try {
    make_output_folder(whole.parent_path());
    fs::create_directories(partial);
    const FolderLock lock(partial);
    write_plain(options, partial);
    fs::rename(partial, whole);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(partial, ignored);
    throw;
  }
}

}  // namespace graft
