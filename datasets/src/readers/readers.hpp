#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "datasets/src/data/array_store.hpp"
#include "datasets/src/readers/dataset_files.hpp"
#include "datasets/src/readers/format.hpp"

/// The parts that the formats' readers share.
namespace graft {

// array_parts.cpp

/// Whether the store has the edges of any layout of arrays.
bool holds_a_graph(const ArrayStore& store);
/// What the names of a SciPy matrix's arrays start with, if the store has it. The layout's versions differ in that.
std::optional<std::string> scipy_prefix(const ArrayStore& store, const std::string& matrix);
[[noreturn]] void reject_shape(const ArrayFile& file, Index vertices, const std::string& meaning);

/// An array of shape (2, edges) or (edges, 2), with a weight for each edge in `weights` if the store has that.
EdgeList array_edges(const ArrayStore& store, const std::string& name, const std::string& weights, Index vertices,
                     bool allow_unknown);
/// The same between two tables of so many vertices.
EdgeList array_edges_between(const ArrayStore& store, const std::string& name, Index sources, Index targets);
bool has_pair_arrays(const ArrayStore& store);
/// Sets the pairs that the store has, as `read` gives them.
void read_pair_arrays(const ArrayStore& store, const std::function<EdgeList(const char*)>& read, RawLinks& links);
RawLabels array_labels(ArrayFile file, Index vertices, const ReadRequest& request);
/// From train_mask, val_mask and test_mask, each with the `ending`; empty without them.
std::vector<SplitBits> read_masks(const ArrayStore& store, const std::string& ending, const ReadRequest& request,
                                  Index vertices);

// type_arrays.cpp

/// Adds node_type and edge_type, and the relations of the pairs, where the plain form has them.
void read_type_arrays(const ArrayStore& store, Tables& tables);

// vertex_files.cpp

void use_text_keys(const ReadRequest& request);

/// A name to ignore may be of any table, so only after the last is it known whether it is of none.
void require_ignored_columns(const DatasetOptions& options, const std::filesystem::path& where, const Origin& origin);

/// Reads the files of a plain graph's vertices, and then calls `read_edges`. If there are none, that adds the vertices.
Tables read_with_vertex_files(const ReadRequest& request, const DatasetFiles& files, Origin origin,
                              const std::function<void(Tables&)>& read_edges);

/// A graph whose file numbers the vertices itself.
struct NumberedGraph {
  Index vertices = 0;
  int first_id = 0;
  EdgeList edges;
};
Tables read_numbered_graph(const ReadRequest& request, const DatasetFiles& files, Origin origin,
                           const std::function<NumberedGraph()>& read);

/// For a format that has vertices of its own: refuses dataset.nodes, and takes the file of dataset.features.
Tables read_whole_dataset(const ReadRequest& request, const std::function<Tables()>& read);

// vertex_table.cpp

/// What a file with a row for each vertex holds.
struct VertexFile {
  enum Use : std::uint8_t {
    kAll,
    kBesideFeatures,  // only columns that the user has named are features
    kFeatures,        // its first column is the id unless another is named so, and it need not have labels
  };

  VertexTable vertices;
  LabelTable labels;
  std::vector<std::string> header;
  std::vector<std::string> text_columns;  // that are not used for being text
};

/// `order_of`, if given, finds each vertex's row once the ids are read.
VertexFile read_vertex_file(const std::filesystem::path& path, const ReadRequest& request, VertexFile::Use use,
                            const std::function<std::vector<Index>(const VertexFile&)>& order_of = {});

/// The column of a table of vertices that has most of `ids`, if that is `more_than` so many; or else nothing.
std::string column_with_ids(const std::filesystem::path& path, const DatasetOptions& options,
                            const std::set<std::string>& ids, std::size_t more_than);

/// A table of ids and the names of their splits.
std::vector<SplitBits> read_split_table(const std::filesystem::path& path, const DatasetOptions& options,
                                        const VertexIds& ids);

// long_features.cpp

/// The features of a table with a row for each vertex and feature, if `path` is one. It sets them as the next does.
bool read_long_features(const std::filesystem::path& path, const ReadRequest& request, VertexTable& vertices);

// feature_files.cpp

/// Sets a plain graph's features from a .npy array, JSON index lists, or a table of ids and values. If it has no
/// vertices, it gets those of the file.
void read_feature_file(const std::filesystem::path& path, const ReadRequest& request, Tables& tables);

}  // namespace graft
