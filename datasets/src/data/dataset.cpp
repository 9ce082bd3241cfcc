#include "datasets/src/data/dataset.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/src/util/hash.hpp"

namespace graft {
namespace {

constexpr std::int64_t kLeastParallelEdges = 400'000;

}  // namespace

std::vector<double> DatasetInfo::relation_shares() const {
  if (schema.types.relations.empty()) return {1};
  const double all = std::accumulate(relation_sizes.begin(), relation_sizes.end(), 1.0);
  std::vector<double> shares;
  shares.reserve(relation_sizes.size());
  for (const std::int64_t size : relation_sizes) shares.push_back(static_cast<double>(size) / all);
  return shares;
}

std::string Dataset::name_of_label(Index row, bool unordered) const {
  if (!info.schema.has_subjects()) return id_of(row);
  std::string name = id_of(subjects.vertices[row]);
  if (!subjects.targets.empty()) {
    const std::string target = id_of(subjects.targets[row]);
    name = unordered && target < name ? target + " to " + name : name + " to " + target;
  }
  return subjects.times.empty() ? name : name + " at " + time_text(subjects.times[row], info.schema.times.are_dates);
}

std::uint64_t hash_of_split_rows(const Dataset& dataset) {
  if (dataset.info.schema.is_link()) return hash_of_links(dataset.links);
  const std::uint64_t hash = hash_of(dataset.splits);
  const Subjects& subjects = dataset.subjects;
  return subjects.size() == 0 ? hash : hash_of(subjects.targets, hash_of(subjects.vertices, hash));
}

std::uint64_t hash_of_relations(const Dataset& dataset) {
  const auto& [count, relations, sources] = dataset.relations;
  return count == 0 ? 0 : hash_of(sources.columns, hash_of(sources.offsets, hash_of(relations.columns, count)));
}

std::string fingerprint_of_labels(const Dataset& dataset, float unused) {
  std::vector<float> labels = dataset.labels;
  const bool is_by_vertex = labels.size() == dataset.splits.size();
  for (std::size_t at = 0; at < labels.size(); ++at) {
    if (std::isnan(labels[at])) labels[at] = is_by_vertex && dataset.splits[at] == 0 ? unused : NAN;  // of any sign
  }
  return fmt::format("{:016x}", hash_of(labels, static_cast<std::uint64_t>(dataset.info.schema.task)));
}

std::map<std::string, std::string> fingerprint(const Dataset& dataset) {
  const auto text = [](std::uint64_t hash) { return fmt::format("{:016x}", hash); };
  const Csr& graph = dataset.graph;
  std::map<std::string, std::string> parts{
      {"edges", text(hash_of(graph.weights, hash_of(graph.columns, hash_of(graph.offsets))))},
      {"features", text(mix(dataset.info.features.hash, dataset.info.features.normalized ? 1 : 0))},
      {"labels", fingerprint_of_labels(dataset, NAN)},
      {"normalised features", text(std::bit_cast<std::uint32_t>(dataset.info.features.shift))},
      {"splits", text(hash_of(dataset.splits))}};
  if (dataset.info.schema.is_link()) parts["pairs"] = text(hash_of_links(dataset.links));
  if (dataset.info.schema.has_subjects())
    parts["labelled rows"] = text(hash_of(dataset.subjects.times, hash_of_split_rows(dataset)));
  if (const EdgeHistory& history = dataset.history; dataset.info.schema.times.is_dated)
    parts["times"] = text(hash_of(history.sources.weights, hash_of(history.times, hash_of(dataset.vertex_times))));
  if (!dataset.relations.empty()) parts["relations"] = text(hash_of_relations(dataset));
  if (!dataset.edge_features) return parts;
  std::uint64_t hash = dataset.edge_features->scan([](std::int64_t, Matrix) {});
  dataset.stored_edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) hash = mix(mix(hash, edge.source), edge.target);
  });
  parts["edge features"] = text(hash);
  return parts;
}

std::uint64_t hash_of_links(const Links& links) {
  std::uint64_t hash = 0;
  for (const Split split : kSplits) hash = hash_of(links.negatives.at(split), hash_of(links.positives.at(split), hash));
  return hash;
}

std::uint64_t split_hash(const Dataset& dataset) {
  std::uint64_t sum = 0;
  for (const Split split : {kValidation, kTest}) {
    for (const Pair& pair : dataset.links.positives.at(split))
      sum += hash_of(dataset.id_of(pair.source), hash_of(dataset.id_of(pair.target), split));
  }
  for (Index row = 0; const SplitBits splits : dataset.splits) {
    if (splits != 0) sum += hash_of(dataset.name_of_label(row), splits);
    ++row;
  }
  return sum | 1U;
}

unsigned label_hash(const Dataset& dataset, Index row) {
  const DataSchema& schema = dataset.info.schema;
  const auto labels = std::span(dataset.labels).subspan(row * dataset.info.label_width(), dataset.info.label_width());
  const std::uint64_t hash = schema.task == LabelKind::multiclass
                                 ? hash_of(schema.output_name(static_cast<Index>(labels.front())))
                                 : hash_of(labels);
  return hash % SeenInTraining::kLabelHashes;
}

std::vector<std::uint64_t> hash_unnamed_vertices(const Dataset& dataset) {
  if (!dataset.ids_are_positions || !dataset.features || dataset.labels.empty() ||
      dataset.info.schema.features_are_degrees || dataset.info.schema.has_subjects())
    return {};
  std::vector<std::pair<std::uint64_t, Index>> rows;
  const auto add = [&](std::int64_t row, const auto& hash) {
    const auto vertex = static_cast<Index>(row);
    if (dataset.splits[vertex] != 0) rows.emplace_back(mix(hash(), label_hash(dataset, vertex)), vertex);
  };
  if (dataset.features->is_sparse()) {
    dataset.features->scan_nonzeros([&](std::int64_t first, const Csr& slice) {
      for (Index row = 0; row < slice.rows(); ++row)
        add(first + row, [&] {
          const std::span<const float> values = slice.weights;
          return hash_of(values.empty() ? values : values.subspan(slice.offsets[row], slice[row].size()),
                         hash_of(slice[row]));
        });
    });
  } else {
    dataset.features->scan([&](std::int64_t first, Matrix slice) {
      for (std::int64_t row = 0; row < slice.rows; ++row)
        add(first + row, [&] { return hash_of(std::span<const float>(slice.row(row), slice.row(row + 1))); });
    });
  }
  std::ranges::sort(rows);
  std::vector<std::uint64_t> hashes(dataset.info.vertices);
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const auto& [hash, vertex] = rows[at];
    if ((at == 0 || rows[at - 1].first != hash) && (at + 1 == rows.size() || rows[at + 1].first != hash))
      hashes[vertex] = hash;
  }
  return hashes;
}

PairHasher::PairHasher(const Dataset& dataset) {
  for (std::int64_t vertex = 0; vertex < dataset.info.vertices; ++vertex)
    vertices_.push_back(hash_of(dataset.id_of(vertex)));
  if (!dataset.links.are_typed) return;
  for (const Relation& relation : dataset.info.schema.types.relations) relations_.push_back(hash_of(relation.name));
}

/// A triple is another fact than its reverse, and a pair is not.
std::uint64_t PairHasher::operator()(Pair pair) const {
  const std::uint64_t source = vertices_[pair.source];
  const std::uint64_t target = vertices_[pair.target];
  return relations_.empty() ? mix(std::min(source, target), std::max(source, target))
                            : mix(mix(source, target), relations_[pair.relation]);
}

std::shared_ptr<const SeenInTraining> seen_after_training(const Dataset& dataset) {
  const auto seen = std::make_shared<SeenInTraining>(dataset.seen_before ? *dataset.seen_before : SeenInTraining());
  if (dataset.info.schema.is_link()) {
    const PairHasher hash(dataset);
    for (const Split split : {kTrain, kValidation}) {
      for (const Pair& pair : dataset.links.positives.at(split)) seen->add(hash(pair), {split});
    }
  }
  const std::vector<std::uint64_t> unnamed = hash_unnamed_vertices(dataset);
  for (Index row = 0; row < count_of(dataset.splits); ++row) {
    for (const Split split : {kTrain, kValidation}) {
      if ((dataset.splits[row] & bit_of(split)) == 0) continue;
      seen->add(hash_of(dataset.name_of_label(row)), {split, label_hash(dataset, row)});
      if (!unnamed.empty() && unnamed[row] != 0) seen->add(unnamed[row], {split});
    }
  }
  seen->settle();
  return seen;
}

std::vector<float> merge_edge_features(const Dataset& dataset) {
  FeatureSource& source = *dataset.edge_features;
  const Csr& graph = dataset.graph;
  if (graph.entries() > kMaxVertices)
    throw InputError({source.name()},
                     fmt::format("at most {} edges can have features; set dataset.edge_features=false", kMaxVertices));
  const EdgeList edges = without_yielding(dataset.stored_edges, graph);
  const Csr entries_of_row = build_csr(static_cast<Index>(source.rows()), [&](const auto& emit) {
    edges.scan([&](std::span<Edge> slice) {
      for (const Edge& edge : slice) emit(edge.row, static_cast<Index>(graph.find(edge.target, edge.source)));
    });
  });

  std::vector<float> values(graph.entries() * source.width());
  const Matrix means{values.data(), graph.entries(), source.width()};
  std::vector<Index> counts(graph.entries());
  bool has_mixed = false;
  source.scan([&](std::int64_t first, ConstMatrix slice) {
    for (std::int64_t row = 0; row < slice.rows; ++row) {
      const std::span features(slice.row(row), slice.row(row + 1));
      for (const Index entry : entries_of_row[static_cast<Index>(first + row)]) {
        if (!std::ranges::all_of(features, [](float value) { return std::isfinite(value); }))
          throw InputError(
              {source.name()},
              fmt::format("row {} has a NaN or infinite value; set dataset.encode=auto to fill in NaNs", first + row));
        const auto count = static_cast<float>(++counts[entry]);
        has_mixed = has_mixed || (count > 1 && !std::equal(features.begin(), features.end(), means.row(entry)));
        std::ranges::transform(features, std::span(means.row(entry), features.size()), means.row(entry),
                               [&](float value, float mean) { return mean + ((value - mean) / count); });
      }
    }
  });
  if (has_mixed)
    spdlog::warn("{}: some edges are listed several times with different features, and get their mean", source.name());
  return values;
}

double reciprocity(const Csr& graph, std::int64_t stride) {
  std::int64_t edges = 0;
  std::int64_t answered = 0;
#pragma omp parallel for reduction(+ : edges, answered) \
    schedule(dynamic, 1024) if (graph.entries() / stride > kLeastParallelEdges)
  for (Index target = 0; target < graph.rows(); ++target) {
    for (std::int64_t edge = (graph.offsets[target] + stride - 1) / stride * stride; edge < graph.offsets[target + 1];
         edge += stride) {
      const Index source = graph.columns[edge];
      if (source == target) continue;
      ++edges;
      answered += graph.find(source, target) >= 0 ? 1 : 0;
    }
  }
  return edges == 0 ? 1 : static_cast<double>(answered) / static_cast<double>(edges);
}

}  // namespace graft
