#pragma once

#include "datasets/src/data/array_store.hpp"
#include "datasets/src/data/read_request.hpp"
#include "datasets/src/data/tables.hpp"

/// Times and the subjects of labels, in the arrays of the plain form.
namespace graft {

/// Empty if the store has no such array. A NaN is kUndated.
std::vector<double> read_time_array(const ArrayStore& store, const std::string& name, std::int64_t count);

/// From label_index and label_time; empty without the former. The ends are of tables with so many vertices.
Subjects read_subject_arrays(const ArrayStore& store, Index sources, Index targets);

/// Whether the labels have times: their own, or else those of their vertices.
bool dates_labels(const ArrayStore& store, const ReadRequest& request);

}  // namespace graft
