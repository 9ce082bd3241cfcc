#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/src/config/config.hpp"
#include "datasets/src/data/dataset.hpp"
#include "datasets/src/data/joined_tables.hpp"

/// What the commands that need no model do with datasets.
namespace graft {

/// Counts, degrees, classes and edge directions, as lines for a person.
std::string describe_dataset(const Dataset& dataset, const DatasetOptions& options);
/// The dataset to describe. Its edges are those that the files list.
Dataset read_to_describe(ReadRequest request);

/// Writes the dataset in the plain form into `folder`, which appears only once it is whole. Edges and features are
/// streamed, so memory grows with the vertices alone. It is prepared as the request's weights ask, if it has any.
void import_dataset(const ReadRequest& request, const std::filesystem::path& folder);

/// The tables of predict.vertices and predict.pairs, in their order. Both throw InputError for an id that the dataset
/// lacks.
Subjects read_asked_vertices(const std::filesystem::path& path, const DatasetOptions& options, const Dataset& dataset);
std::vector<Pair> read_asked_pairs(const std::filesystem::path& path, const DatasetOptions& options,
                                   const Dataset& dataset);

/// Gives a dataset with Subjects those that a prediction is for: the asked ones, or else those of its labels, or else
/// all vertices. Throws InputError.
void ask_for_subjects(const PredictOptions& predict, const DatasetOptions& options, const DataSchema& trained,
                      Dataset& dataset);

std::vector<std::string> downloadable_datasets();
/// Downloads `folder`/NAME.npz, from `mirror`/NAME.npz if a mirror is given, and checks it. Returns its path.
std::filesystem::path fetch_dataset(const std::string& name, const std::filesystem::path& folder,
                                    const std::string& mirror);

/// Each vertex's part: a number on each line, as gpmetis writes them, or a table of ids and parts.
std::vector<int> read_parts(const std::filesystem::path& path, const Dataset& dataset, int parts);
/// Writes both forms.
void write_parts(const std::filesystem::path& lines, const std::filesystem::path& table, const Dataset& dataset,
                 std::span<const int> parts);

}  // namespace graft
