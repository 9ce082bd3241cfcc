#pragma once

#include <optional>
#include <vector>

#include "datasets/src/table/table.hpp"

namespace graft {

/// The meaning of each column of a table of edges.
struct EdgeColumns {
  /// Whether the header tells that sources and targets are numbered apart, as users and films are.
  enum IdSets : std::uint8_t { kOne, kMaybeTwo, kTwo };

  std::size_t source = 0;
  std::size_t target = 1;
  std::optional<std::size_t> weight;
  std::vector<std::size_t> unused;  // and not by the user's choice
  IdSets id_sets = kOne;
  std::optional<std::size_t> relation;
  bool relation_is_guessed = false;  // from a name such as type, which other things have too
  bool has_usual_ends = false;       // by their names
};

Table::Format edge_format(const DatasetOptions& options);

/// Whether two of the cells read as the names of an edge's ends, as txId1 and txId2 do.
bool names_two_ends(std::span<const std::string> cells);
/// Whether the first two cells read as the header of a table of users and items.
bool names_user_and_item(std::span<const std::string> cells);

/// For a table that has rows. Throws InputError if the ends are in doubt.
EdgeColumns find_edge_columns(const Table& table, const DatasetOptions& options);

}  // namespace graft
