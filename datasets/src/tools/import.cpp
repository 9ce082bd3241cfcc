#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "core/src/io/array_file.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/joined_tables.hpp"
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
  if (edges.is_typed) {
    ArrayWriter relations(folder / "edge_type.npy", {'i', sizeof(std::int64_t)}, {count});
    edges.scan([&](std::span<Edge> slice) {
      ends.resize(slice.size());
      std::ranges::transform(slice, ends.begin(), &Edge::relation);
      relations.write(ends);
    });
    relations.commit();
  }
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
  const std::int64_t rows = dataset.label_rows();
  if (info.schema.has_subjects()) {
    std::vector<Index> index = dataset.subjects.vertices;
    std::ranges::copy(dataset.subjects.targets, std::back_inserter(index));
    write_array(folder / "label_index.npy", 'i',
                info.schema.labels_pairs ? std::vector{std::int64_t{2}, rows} : std::vector{rows}, index);
  }
  if (info.schema.times.is_dated) write_array(folder / "label_time.npy", 'f', {rows}, dataset.subjects.times);
  if (info.schema.task == LabelKind::multiclass) {
    std::vector<std::int64_t> classes(dataset.labels.size());
    std::ranges::transform(dataset.labels, classes.begin(),
                           [](float label) { return std::isnan(label) ? -1 : static_cast<std::int64_t>(label); });
    write_array(folder / "y.npy", 'i', {rows}, classes);
  } else {
    write_array(folder / "y.npy", 'f', {rows, info.label_width()}, dataset.labels);
    write_text_array(folder / "task.npy", std::vector{name_of(info.schema.task)});
  }

  if (!info.schema.output_names.empty()) write_text_array(folder / "class_names.npy", info.schema.output_names);
  for (const Split split : kSplits) {
    std::vector<std::uint8_t> mask(dataset.splits.size());
    std::ranges::transform(dataset.splits, mask.begin(), [&](SplitBits bits) { return (bits & bit_of(split)) != 0; });
    write_array(folder / (std::string(kMaskNames[split]) + ".npy"), 'b', {rows}, mask);
  }
}

/// A row for each edge as `write_edges` has them, so none for a dropped edge and two for one with its reverse.
void write_edge_features(const Dataset& dataset, const fs::path& folder) {
  FeatureSource& source = *dataset.edge_features;
  std::vector<std::uint8_t> copies(source.rows());
  std::int64_t count = 0;
  dataset.stored_edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) ++copies[edge.row];
    count += std::ssize(slice);
  });
  ArrayWriter file(folder / "edge_attr.npy", {},
                   dataset.info.edge_features_are_flat ? std::vector{count} : std::vector{count, source.width()});
  source.scan([&](std::int64_t first, ConstMatrix slice) {
    for (std::int64_t row = 0; row < slice.rows; ++row) {
      for (std::uint8_t copy = 0; copy < copies[first + row]; ++copy)
        file.write(std::as_bytes(std::span(slice.row(row), slice.row(row + 1))));
    }
  });
  file.commit();
}

void write_links(const Dataset& dataset, const fs::path& folder) {
  const auto write = [&](const char* name, const std::vector<Pair>& pairs) {
    std::vector<std::int64_t> ends(2 * pairs.size());
    std::ranges::transform(pairs, ends.begin(), &Pair::source);
    std::ranges::transform(pairs, ends.begin() + std::ssize(pairs), &Pair::target);
    write_array(folder / (std::string(name) + ".npy"), 'i', {2, std::ssize(pairs)}, ends);
    if (!dataset.links.are_typed) return;
    ends.resize(pairs.size());
    std::ranges::transform(pairs, ends.begin(), &Pair::relation);
    write_array(folder / (std::string(name) + "_type.npy"), 'i', {std::ssize(pairs)}, ends);
  };
  for (const Split split : kSplits) {
    write(kEdgesNames.at(split), dataset.links.positives.at(split));
    if (dataset.info.negatives[split].are_given) write(kNegativesNames.at(split), dataset.links.negatives.at(split));
  }
}

void write_nonzeros(FeatureSource& features, std::int64_t nonzeros, const fs::path& folder) {
  write_array(folder / "x_shape.npy", 'i', {2}, std::vector{features.rows(), features.width()});
  ArrayWriter offsets(folder / "x_indptr.npy", {'i', sizeof(std::int64_t)}, {features.rows() + 1});
  ArrayWriter columns(folder / "x_indices.npy", {'i', sizeof(Index)}, {nonzeros});
  ArrayWriter values(folder / "x_data.npy", {}, {nonzeros});
  std::vector<std::int64_t> ends{0};
  offsets.write(ends);
  features.scan_nonzeros([&](std::int64_t, const Csr& slice) {
    const std::int64_t before = ends.back();
    ends.assign(slice.offsets.begin() + 1, slice.offsets.end());
    for (std::int64_t& end : ends) end += before;
    offsets.write(ends);
    columns.write(slice.columns);
    values.write(slice.weights);
  });
  for (ArrayWriter* file : {&offsets, &columns, &values}) file->commit();
}

/// One array is the easier to use, and so encoded columns are written sparse only if that saves much room.
bool is_written_sparse(const Dataset& dataset) {
  constexpr std::int64_t kMostDenseValues = 64 << 20;
  const FeatureInfo& info = dataset.info.features;
  return (!dataset.info.schema.encodings.empty() || dataset.info.schema.types.have_own_columns) &&
         info.density < 2 * kSparseBelow && info.rows * info.width > kMostDenseValues;
}

void write_features(const Dataset& dataset, const fs::path& folder) {
  FeatureSource& features = *dataset.features;
  const std::vector<std::string>& names = dataset.info.schema.feature_names;
  if (!names.empty()) write_text_array(folder / "feature_names.npy", names);
  if (is_written_sparse(dataset))
    return write_nonzeros(
        features, std::llround(dataset.info.features.density * static_cast<double>(features.rows() * features.width())),
        folder);
  ArrayWriter file(folder / "x.npy", {}, {features.rows(), features.width()});
  features.scan([&](std::int64_t, Matrix slice) { file.write(std::as_bytes(slice.values())); });
  file.commit();
}

void write_mark(const fs::path& path) { write_array(path, 'b', {1}, std::vector<std::uint8_t>{1}); }

void write_times(const JoinedTables& tables, const Dataset& dataset, const fs::path& folder) {
  if (!dataset.info.schema.is_link())
    write_array(folder / "node_time.npy", 'f', {dataset.info.vertices}, dataset.vertex_times);
  if (dataset.info.schema.times.are_dates && !dataset.info.schema.is_link()) write_mark(folder / "times_are_dates.npy");
  if (tables.links.times.empty()) return;
  std::vector<double> times;
  tables.edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) times.push_back(tables.time_of(edge));
  });
  write_array(folder / "edge_time.npy", 'f', {std::ssize(times)}, times);
}

void write_plain(ReadRequest request, const fs::path& folder) {
  request.options.normalize_features = false;
  request.destination = ReadRequest::kImport;
  JoinedTables tables = read_tables(request);
  const Dataset dataset = interpret_vertices(tables, request);
  const DataSchema& schema = dataset.info.schema;
  const bool is_encoded = !schema.encodings.empty() || !schema.edge_encodings.empty() ||
                          !schema.types.vertices.empty() || !schema.types.relations.empty();
  write_array(folder / "graft_version.npy", 'i', {1}, std::vector{kPlainVersion});
  if (is_encoded) write_text_array(folder / "encodings.npy", std::vector{encodings_to_json(schema)});
  if (dataset.edge_features) write_edge_features(dataset, folder);
  write_edges(tables.edges, folder);
  if (!dataset.vertex_types.empty())
    write_array(folder / "node_type.npy", 'i', {dataset.info.vertices}, dataset.vertex_types);
  if (tables.origin.is_undirected) write_mark(folder / "undirected.npy");
  if (tables.origin.direction == Undirected::messages) write_mark(folder / "both_ways.npy");
  if (tables.origin.is_from_tables) write_mark(folder / "from_tables.npy");
  if (dataset.links.are_split_by_time) write_mark(folder / "split_by_time.npy");
  // Without features, the ids also tell how many vertices there are.
  std::vector<std::string> counted;
  for (Index vertex = 0; !dataset.features && dataset.ids.empty() && vertex < dataset.info.vertices; ++vertex)
    counted.push_back(dataset.id_of(vertex));
  if (!dataset.ids.empty() || !counted.empty())
    write_text_array(folder / "ids.npy", counted.empty() ? dataset.ids : counted);
  if (dataset.info.has_history()) write_times(tables, dataset, folder);
  if (schema.is_link()) write_links(dataset, folder);
  if (!dataset.labels.empty()) write_labels(dataset, folder);
  if (dataset.features) write_features(dataset, folder);
}

}  // namespace

void import_dataset(const ReadRequest& request, const fs::path& folder) {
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
    write_plain(request, partial);
    fs::rename(partial, whole);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(partial, ignored);
    throw;
  }
}

}  // namespace graft
