#pragma once

#include <filesystem>
#include <set>

#include "datasets/src/data/array_store.hpp"
#include "datasets/src/data/raw_dataset.hpp"
#include "datasets/src/readers/dataset_files.hpp"

/// The readers of the formats in docs/data.md, and the parts that they share.
namespace graft {

// array_formats.cpp

/// Whether the store has the edges of any layout of arrays.
bool holds_a_graph(const ArrayStore& store);
RawDataset read_arrays(const ReadRequest& request, const ArrayStore& store);
/// An array of shape (2, edges) or (edges, 2), with a weight for each edge in `weights` if the store has that.
EdgeList array_edges(const ArrayStore& store, const std::string& name, const std::string& weights, Index vertices,
                     bool allow_unknown);
RawLabels array_labels(ArrayFile file, Index vertices, const ReadRequest& request);

// generate.cpp

RawDataset generate_raw(const GeneratorOptions& options);

// ogb.cpp

bool is_ogb(const std::filesystem::path& folder);

RawDataset read_ogb(const ReadRequest& request);

// graph_files.cpp

/// A graph whose file numbers the vertices itself.
struct NumberedGraph {
  Index vertices = 0;
  int first_id = 0;
  EdgeList edges;
};

NumberedGraph read_metis(const std::filesystem::path& path);
NumberedGraph read_matrix_market(const std::filesystem::path& path, bool weights_are_used);
NumberedGraph read_neutronstar_edges(const std::filesystem::path& path);

// edge_table.cpp

/// Sets the edges, and a link task's pairs. If `raw` has no vertices, it gets those that they name.
void read_edge_table(const DatasetFiles& files, const ReadRequest& request, RawDataset& raw);

// vertex_table.cpp

struct VertexTable {
  enum Use : std::uint8_t {
    kAll,
    kBesideFeatures,  // only columns that the user has named are features
    kFeatures,        // its first column is the id unless another is named so, and it need not have labels
  };

  VertexIds ids;
  bool ids_are_positions = false;
  RawLabels labels;

  std::vector<SplitBits> splits;
  std::unique_ptr<Spool> features;
  std::int64_t width = 0;  // of the features
  std::vector<std::string> feature_names;
  std::vector<std::string> feature_keys;  // what dataset.columns.ignore calls each
  std::vector<std::string> header;
  std::shared_ptr<CellStore> cells;       // in place of the features, if those are to be encoded
  std::vector<std::string> text_columns;  // that are not used for being text
};

VertexTable read_vertex_table(const std::filesystem::path& path, const ReadRequest& request, VertexTable::Use use);
/// The column of a table of vertices that has most of `ids`, if that is `more_than` so many; or else nothing.
std::string column_with_ids(const std::filesystem::path& path, const DatasetOptions& options,
                            const std::set<std::string>& ids, std::size_t more_than);
/// A table of ids and the names of their splits.
std::vector<SplitBits> read_split_table(const std::filesystem::path& path, const DatasetOptions& options,
                                        const VertexIds& ids);

// long_features.cpp

/// The features of a table with a row for each vertex and feature, if `path` is one. It sets them as the next does.
bool read_long_features(const std::filesystem::path& path, const ReadRequest& request, RawDataset& raw);

// feature_files.cpp

/// Sets the features from a .npy array, JSON index lists, or a table of ids and values. If `raw` has no vertices, it
/// gets those of the file.
void read_feature_file(const std::filesystem::path& path, const ReadRequest& request, RawDataset& raw);

}  // namespace graft
