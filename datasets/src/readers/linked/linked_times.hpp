#pragma once

#include "datasets/src/data/read_request.hpp"
#include "datasets/src/data/tables.hpp"
#include "datasets/src/table/table.hpp"

/// What dates the rows of the tables that dataset.vertices and dataset.relations name. All requests here have the
/// files and the keys of their relations filled in.
namespace graft {

/// The columns of all relations and foreign keys in a file.
std::vector<std::string> keys_in(const std::string& file, const DatasetOptions& options);
/// Whether the relation is a foreign key in a type's table.
bool lists_vertices(const RelationOptions& relation, const DatasetOptions& options);
Table open_relation(const RelationOptions& relation, const DatasetOptions& options);

/// Decides whether the labels are dated, and if so names the column of times of each table that has one. Throws
/// InputError if the tables are dated and the labels are not.
void settle_times(ReadRequest& request);

/// Gives the types whose `time` is a foreign key their times.
void date_through_keys(const ReadRequest& request, Tables& tables);

/// A row cannot be older than what it refers to. So a type without a `time` takes the latest among its foreign keys.
void date_through_relations(const ReadRequest& request, Tables& tables);

}  // namespace graft
