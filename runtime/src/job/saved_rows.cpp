#include "runtime/src/job/saved_rows.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/data/vertex_ids.hpp"

namespace graft {
namespace {

std::uint64_t hash_of_ids(const Dataset& dataset) {
  std::uint64_t hash = 0;
  for (const std::string& id : dataset.ids) hash = hash_of(id, hash) | 1U;
  return hash;
}

/// By vertex: its row among the `stored` ones, or that number if it has none.
std::vector<Index> match_ids(const WeightNotes& notes, Index stored, const Dataset& dataset, const Location& where) {
  const bool is_by_position = notes.schema.outputs == 0 || (notes.ids_hash != 0 && notes.vertex_ids.empty());
  const bool is_same_graph =
      stored == dataset.info.vertices && (notes.ids_hash == 0 || notes.ids_hash == hash_of_ids(dataset));
  if (is_by_position && !is_same_graph && (notes.ids_hash != 0 || !dataset.ids.empty()))
    throw InputError(
        where,
        "its learned rows come without their ids, so they suit only the vertices of their training, in the "
        "same order; use that graph, or train again on this one");

  const bool has_same_rows = stored == dataset.info.vertices && (notes.vertex_ids.empty() || is_same_graph);
  if (dataset.ids_are_positions && !has_same_rows)
    throw InputError(where, fmt::format("it has learned rows for {} vertices, and this graph has {} without ids, so "
                                        "they cannot be matched; give the vertices the ids that they had in training, "
                                        "which count from 0 if they had none, in an array or a column named ids or id",
                                        stored, dataset.info.vertices));
  VertexIds ids(notes.vertex_ids.empty() ? stored : 0);
  for (const std::string& id : notes.vertex_ids) ids.add(id);
  std::vector<Index> rows(dataset.info.vertices);
  for (Index vertex = 0; vertex < count_of(rows); ++vertex)
    rows[vertex] = std::min(stored, is_by_position ? vertex : ids.find(dataset.id_of(vertex)).value_or(stored));
  return rows;
}

}  // namespace

WeightNotes notes_of_training(const Dataset& dataset) {
  WeightNotes notes{.seen = seen_after_training(dataset)};
  if (dataset.info.schema.learned_width == 0) return notes;
  notes.ids_hash = hash_of_ids(dataset);
  notes.vertex_ids = dataset.ids;
  return notes;
}

std::uint64_t hash_of_rows_file(const std::filesystem::path& path) {
  try {
    return array_features(ArrayFile(open_file(path)))->scan([](std::int64_t, Matrix) {});
  } catch (const InputError&) {
    return 0;
  }
}

std::shared_ptr<FeatureSource> take_learned_rows(SavedWeights& weights, const Dataset& dataset,
                                                 const std::filesystem::path& origin) {
  const std::int64_t width = dataset.info.schema.learned_width;
  const auto found = std::ranges::find(weights.tensors, kLearnedRowsName, &NamedTensor::name);
  if (found == weights.tensors.end() || found->shape.size() != 2 || found->shape[1] != width)
    throw InputError({origin}, fmt::format("it has no '{}' of the width {}; set model.embedding as in its training",
                                           kLearnedRowsName, width));
  const NamedTensor table = std::move(*found);
  weights.tensors.erase(found);

  const auto stored = static_cast<Index>(table.shape[0]);
  std::vector<Index> rows = match_ids(weights.notes, stored, dataset, {origin});
  const auto unseen = std::ranges::count(rows, stored);
  const std::string first = unseen > 0 ? quote(dataset.id_of(std::ranges::find(rows, stored) - rows.begin())) : "";
  if (unseen == dataset.info.vertices)
    throw InputError({origin}, fmt::format("it has a learned row for none of these vertices, such as {}; give them the "
                                           "ids that they had in training",
                                           first));
  if (unseen > 0)
    spdlog::warn(
        "{}: training never saw {} of these vertices, such as {}; their learned rows are zeros, so they are known by "
        "their neighbours and features alone",
        origin.string(), unseen, first);

  auto spool = std::make_unique<Spool>(origin.string());
  spool->append(std::as_bytes(std::span(table.values)));
  const std::vector<float> zeros(width);
  spool->append(std::as_bytes(std::span(zeros)));
  return spooled_features(std::move(spool), width, std::move(rows));
}

}  // namespace graft
