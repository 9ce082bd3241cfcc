#pragma once

#include <functional>
#include <optional>
#include <span>

#include "datasets/src/data/tables.hpp"
#include "datasets/src/readers/edges/link_columns.hpp"
#include "datasets/src/readers/edges/row_times.hpp"
#include "datasets/src/readers/encoded_columns.hpp"

/// The one pass over a table whose rows are edges or pairs, be it a plain graph's or a relation's.
namespace graft {

/// What to take of each row besides its ends.
struct EdgeRowColumns {
  std::optional<std::size_t> weight;
  bool has_relations = false;
  std::optional<LinkColumns> links;
  std::optional<RowTimes> times;  // for dated labels
  std::optional<EncodedColumns> features;
};

/// The ends and the relation of the table's current row, which has this number; none if it makes no edge.
using EndsOfRow = std::function<std::optional<Edge>(Index row)>;

RelationTable read_edge_rows(Table& table, EdgeRowColumns& columns, const EndsOfRow& ends_of, ReadingLog& log);

}  // namespace graft
