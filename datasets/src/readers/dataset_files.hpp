#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "core/src/config/dataset_options.hpp"

namespace graft {

/// The files of a dataset that has several. All but the edges may be empty.
struct DatasetFiles {
  std::filesystem::path edges;
  std::filesystem::path nodes;
  std::filesystem::path features;
  std::filesystem::path splits;

  std::array<std::filesystem::path, 3> split_edges;  // of a link task, by Split; none for training if those are `edges`
  std::array<std::filesystem::path, 3> split_negatives;
  std::array<std::filesystem::path, 3> split_labels;  // beside N-Triples
  std::vector<std::string> unread_tables;             // beside them
};

/// Those that the options name, and for the rest those of the dataset's folder whose names tell.
DatasetFiles find_files(const DatasetOptions& options, bool has_links);

}  // namespace graft
