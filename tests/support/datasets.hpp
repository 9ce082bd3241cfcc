#pragma once

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <map>

#include "core/src/config/config_file.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/tools/tools.hpp"
#include "tests/support/files.hpp"

namespace graft::test {

using Files = std::map<std::string, std::string>;

/// All that a dataset says, as a line for each vertex: its id, labels, splits, features and sources.
inline std::string spell_out(const Dataset& dataset) {
  std::vector<std::string> features(dataset.info.vertices);
  if (dataset.features) {
    dataset.features->scan([&](std::int64_t first, ConstMatrix rows) {
      for (std::int64_t i = 0; i < rows.rows; ++i)
        features[first + i] = fmt::to_string(fmt::join(rows.row(i), rows.row(i + 1), " "));
    });
  }
  const std::int64_t width = std::ssize(dataset.labels) / dataset.info.vertices;
  std::string text;
  for (Index vertex = 0; vertex < dataset.graph.rows(); ++vertex) {
    text += fmt::format("{}: y {}, split {}, x {}, from", dataset.id_of(vertex),
                        fmt::join(std::span(dataset.labels).subspan(vertex * width, width), " "),
                        dataset.split_is_drawn ? "drawn" : std::to_string(dataset.splits[vertex]), features[vertex]);
    for (std::int64_t edge = dataset.graph.offsets[vertex]; edge < dataset.graph.offsets[vertex + 1]; ++edge)
      text += " " + dataset.id_of(dataset.graph.columns[edge]) +
              (dataset.graph.weights.empty() ? "" : fmt::format("*{}", dataset.graph.weights[edge]));
    text += "\n";
  }
  return text +
         fmt::format("{} {}", name_of(dataset.info.schema.task), fmt::join(dataset.info.schema.output_names, "/"));
}

class WithDataset : public WithFolder {
 protected:
  /// Writes the files into a new folder. Unless the keys say otherwise, edges and numbers are to be read as they are
  /// listed.
  DatasetOptions place(const Files& files, const std::vector<std::string>& keys = {}) {
    spdlog::set_level(spdlog::level::off);
    const std::string name = std::to_string(++folders_);
    for (const auto& [file, content] : files) write(std::filesystem::path(name) / file, content);
    Config config{
        .dataset = {.path = folder() / name, .undirected = Undirected::off, .encode = {.scope = EncodeScope::none}}};
    for (const std::string& key : keys) apply_overrides(config, std::vector{"dataset." + key}, {});
    return config.dataset;
  }
  std::string read(const Files& files, const std::vector<std::string>& keys = {},
                   Requires required = Requires::labels) {
    return spell_out(load_dataset(place(files, keys), required));
  }

 private:
  int folders_ = 0;
};

}  // namespace graft::test
