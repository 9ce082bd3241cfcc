#pragma once

#include <string>

#include "runtime/src/output/results.hpp"

namespace graft {

/// The sections of the report that tell how the model has learnt, as HTML.
std::string model_sections(const RunSummary& run, const DataSchema& schema);

}  // namespace graft
