#pragma once

#include <array>
#include <filesystem>

#include "datasets/src/data/read_request.hpp"
#include "datasets/src/data/tables.hpp"
#include "datasets/src/table/table.hpp"

/// A table whose rows are labels: that of dataset.labels, or one of edges with a column of them.
namespace graft {

/// Fills in the columns that `labels` leave to their usual names, and looks for one of times. `time_key` is the setting
/// of that.
LabelOptions with_usual_columns(LabelOptions labels, const Table& table, const std::string& time_key,
                                const ReadRequest& request);

/// Completes dataset.labels, and notes in the request whether the labels are dated and whether they are of pairs. A
/// job that needs no labels may lack the file.
ReadRequest with_label_table(ReadRequest request);

/// One file of labels. If it has a `split`, all its rows are in that.
struct LabelFile {
  std::filesystem::path path;
  std::optional<Split> split;
};

/// Sets the labels of the `tables`, whose vertices are read. The `labels` are complete, and `open` opens a file.
void read_labels(std::span<const LabelFile> files, const LabelOptions& labels,
                 const std::function<Table(const std::filesystem::path&)>& open, const ReadRequest& request,
                 Tables& tables);

/// The same for one table, whose path is as under dataset.labels.
void read_label_table(const LabelOptions& labels, const ReadRequest& request, Tables& tables);

/// If the table of labels is also that of some vertices: its columns that must be no features of theirs.
std::vector<std::string> columns_of_labels_in(const std::filesystem::path& path, const DatasetOptions& options);

}  // namespace graft
