#pragma once

#include <optional>
#include <string>
#include <vector>

#include "datasets/src/readers/readers.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

/// Opens a table of vertices, with its header taken. That may have the `names`, besides those of the options.
Table open_vertex_table(const std::filesystem::path& path, const DatasetOptions& options,
                        std::vector<std::string> names = {});

/// The splits that a cell names: no bit for an empty one, and nothing for one that is no split's name.
std::optional<SplitBits> parse_split(const std::string& cell);

/// The meaning of each column of a table of vertices.
class VertexColumns {
 public:
  VertexColumns(const Table& table, const ReadRequest& request, VertexFile::Use use);

  std::optional<std::size_t> id;
  std::vector<std::size_t> key;  // that and any other columns of the id
  std::optional<std::size_t> split;
  std::optional<std::size_t> time;
  std::vector<std::pair<std::size_t, Split>> masks;
  std::vector<std::size_t> labels;
  std::vector<std::size_t> features;
  std::vector<std::int64_t> lengths;  // by feature: of its vectors, or 0 for a column of numbers
  bool are_encoded = false;           // the features are then all columns that may become some
  bool are_chosen = false;            // by the user
  std::vector<std::size_t> texts;     // that would be features if they were numbers
  std::vector<std::size_t> unused;    // for another reason, and not by the user's choice

 private:
  std::size_t take(std::size_t column);
  std::optional<std::size_t> find_free(const std::vector<std::string>& names) const;
  std::vector<std::size_t> free_columns() const;

  void find_id(bool is_first_by_default);
  void find_split(Requires required);
  void find_masks();
  void find_named_features(const ReadRequest& request, bool takes_features);
  void choose_features();
  void find_labels(const ReadRequest& request);

  const Table* table_;
  ColumnOptions given_;
  std::vector<bool> taken_;
};

}  // namespace graft
