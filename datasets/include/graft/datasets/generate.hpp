#pragma once

#include <cstdint>
#include <filesystem>

#include <graft/core/ids.hpp>

namespace graft {

struct GeneratorOptions {
  Index vertices = 20'000;
  Index degree = 12;
  Index features = 64;
  Index classes = 8;
  std::uint64_t seed = 0;
};

/// Writes a plain folder with an undirected graph of communities and hubs. A vertex's class is its community. Its own
/// features are too noisy to tell the class well, so a model has to use the edges.
void generate_dataset(const GeneratorOptions& options, const std::filesystem::path& folder);

}  // namespace graft
