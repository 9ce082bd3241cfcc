#pragma once

#include "datasets/src/readers/dataset_files.hpp"
#include "datasets/src/readers/readers.hpp"

/// The readers of typed graphs, which docs/types.md describes.
namespace graft {

// joining.cpp

/// One type, with its vertices numbered from 0.
struct RawVertexType {
  std::string name;
  VertexIds ids;
  RawColumns columns;
  RawLabels labels;
  std::vector<SplitBits> splits;
  bool ids_are_positions = false;
  std::vector<std::string> header;
};

/// Its edges have those numbers.
struct RawRelation {
  Relation relation;
  EdgeList edges;
  RawLinks links;
};

/// One graph, in which the types' vertices follow each other.
RawDataset join_types(std::vector<RawVertexType> types, std::vector<RawRelation> relations, const Location& where);

/// Numbers the relations as the weights do, if those have any.
void adopt_relations(const ReadRequest& request, RawDataset& raw);

// typed_tables.cpp

RawDataset read_typed_tables(const ReadRequest& request);

// typed_arrays.cpp

/// Adds node_type and edge_type, and the relations of the pairs, where the plain form has them.
void read_type_arrays(const ArrayStore& store, RawDataset& raw);

// n_triples.cpp

RawDataset read_n_triples(const DatasetFiles& files, const ReadRequest& request);

}  // namespace graft
