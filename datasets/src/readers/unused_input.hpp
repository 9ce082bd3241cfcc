#pragma once

#include <span>

#include "datasets/src/data/array_store.hpp"
#include "datasets/src/data/raw_dataset.hpp"
#include "datasets/src/table/table.hpp"

/// Nothing that the user gives is dropped unseen. The readers mark what they consume, and these functions name the
/// rest. They throw InputError where leaving it out would change what the figures mean.
namespace graft {

/// The keys under `dataset` that are set, and that the request's log does not have as used.
void report_unused_keys(const RawDataset& raw, const ReadRequest& request, const Dataset& dataset);

/// The arrays that no reader has opened. Returns the names of those that the format does not know.
std::vector<std::string> report_unused_arrays(const ArrayStore& store, const ReadRequest& request);

/// Those of the `columns` that dataset.columns.ignore does not list.
void report_unused_columns(const Table& table, std::span<const std::size_t> columns, const DatasetOptions& options,
                           const std::string& reason);

}  // namespace graft
