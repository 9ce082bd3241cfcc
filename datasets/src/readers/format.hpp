#pragma once

#include <string>
#include <vector>

#include "datasets/src/data/read_request.hpp"
#include "datasets/src/data/tables.hpp"

namespace graft {

struct DatasetFiles;

/// One of the formats in docs/data.md. It has either `recognizes` or `endings`.
struct Format {
  /// Whether the options name a whole dataset in this format. `read` then gets no files.
  bool (*recognizes)(const DatasetOptions&) = nullptr;
  /// Those of a file of edges in this format, in lower case. Files of vertices and features may lie beside it.
  std::vector<std::string> endings;
  Tables (*read)(const ReadRequest&, const DatasetFiles&) = nullptr;
};

/// NAME_format() of each formats/NAME.cpp that the module's CMakeLists.txt lists, in that order. The first that fits is
/// taken, and the last if none does.
std::vector<Format> all_formats();

}  // namespace graft
