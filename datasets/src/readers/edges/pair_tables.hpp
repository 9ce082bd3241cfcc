#pragma once

#include "datasets/src/data/joined_tables.hpp"
#include "datasets/src/readers/end_reader.hpp"
#include "datasets/src/readers/relation_names.hpp"

/// The tables of pairs beside a graph: a link task's splits and negatives, and the pairs to score.
namespace graft {

/// The vertices and relations that the pairs may name.
struct PairNames {
  const VertexIds* ids = nullptr;
  EndReader* ends = nullptr;
  const GraphTypes* types = nullptr;
  RelationNames* relations = nullptr;
};

/// Its columns are matched by the names under dataset.columns, or else are the usual ones. Unless `negatives` is null,
/// that gets the rows which a column of labels marks as no link.
EdgeList read_pair_table(const std::filesystem::path& path, ReadRequest request, const PairNames& names,
                         std::optional<EdgeList>* negatives);

/// The same among vertices that are known already.
EdgeList read_pairs(const std::filesystem::path& path, const ReadRequest& request, VertexIds& ids, GraphTypes types,
                    std::optional<EdgeList>* negatives = nullptr);

}  // namespace graft
