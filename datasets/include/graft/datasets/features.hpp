#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include <graft/core/archive.hpp>
#include <graft/core/config.hpp>
#include <graft/core/ids.hpp>
#include <graft/core/kernels/matrix.hpp>

/// Features are streamed: no process holds more of them than its own rows and one slice of the file.
namespace graft {

struct FeatureInfo {
  std::int64_t rows = 0;
  std::int64_t width = 0;
  double density = 1;  // the share of non-zeros, after normalisation
  float minimum = 0;
  std::uint64_t hash = 0;
};

void fields(auto& archive, MaybeConst<FeatureInfo> auto& self) {
  archive(self.rows, self.width, self.density, self.minimum, self.hash);
}

/// Reads all features once, and refuses any that is not finite.
FeatureInfo survey_features(const DatasetOptions& options);

/// Whether this host has a feature file where `options` says.
bool features_are_here(const DatasetOptions& options);

/// Gets the features of `vertices[first]` and those after it, one in each row.
using FeatureSink = std::function<void(Index first, ConstMatrix rows)>;

/// Hands `sink` the features of `vertices`, which are sorted, in consecutive slices, normalised if `options` says so.
/// Throws InputError if the file is not the one that `info` describes.
void read_features(const DatasetOptions& options, const FeatureInfo& info, std::span<const GlobalId> vertices,
                   const FeatureSink& sink);

}  // namespace graft
