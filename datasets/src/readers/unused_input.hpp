#pragma once

#include <span>

#include "datasets/src/data/array_store.hpp"
#include "datasets/src/data/joined_tables.hpp"
#include "datasets/src/table/table.hpp"

/// Nothing that the user gives is dropped unseen. The readers mark what they consume, and these functions name the
/// rest. They throw InputError where leaving it out would change what the figures mean.
namespace graft {

/// The keys under `dataset` that are set, and that the request's log does not have as used.
void report_unused_keys(const JoinedTables& tables, const ReadRequest& request, const Dataset& dataset);

/// The arrays that no reader has opened. Returns the names of those that the format does not know.
std::vector<std::string> report_unused_arrays(const ArrayStore& store, const ReadRequest& request);

/// The tables beside a table of vertices that no reader has opened.
void report_unused_tables(const std::vector<std::string>& names, bool has_split, const ReadRequest& request);

/// For the `columns` that are about to become features though the user has not named them.
void refuse_roles_as_features(const Table& table, std::span<const std::size_t> columns, const DatasetOptions& options);

/// Those of the `columns` that dataset.columns.ignore does not list.
void report_unused_columns(const Table& table, std::span<const std::size_t> columns, const DatasetOptions& options,
                           const std::string& reason);

}  // namespace graft
