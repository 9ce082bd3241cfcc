#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/src/config/dataset_options.hpp"
#include "core/src/graph/csr.hpp"
#include "core/src/kernels/matrix.hpp"
#include "core/src/util/archive.hpp"

/// Features are streamed: no process holds more of them than its own rows and one slice of the file.
namespace graft {

inline constexpr std::int64_t kMaxFeatures = 1 << 22;
/// Features with a lower share of non-zeros than this are held sparse.
inline constexpr double kSparseBelow = 0.125;

/// A row of features for each vertex.
class FeatureSource {
 public:
  /// Throws InputError for a size of 0, or past the limits.
  FeatureSource(std::string name, std::int64_t rows, std::int64_t width);
  FeatureSource(const FeatureSource&) = delete;
  FeatureSource& operator=(const FeatureSource&) = delete;
  virtual ~FeatureSource() = default;

  const std::string& name() const { return name_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t width() const { return width_; }

  /// Calls `visit(first row, slice)` over all rows in order, and returns the hash of their values.
  virtual std::uint64_t scan(const std::function<void(std::int64_t, Matrix)>& visit);
  /// The same with the values that are not 0, as a slice's weights.
  virtual std::uint64_t scan_nonzeros(const std::function<void(std::int64_t, const Csr&)>& visit);
  /// Whether its file lists the values that are not 0.
  virtual bool is_sparse() const { return false; }

 protected:
  std::int64_t slice_rows() const;

 private:
  virtual void read(std::int64_t first, Matrix out) = 0;

  std::string name_;
  std::int64_t rows_;
  std::int64_t width_;
};

/// Features that are kept as their non-zeros, and surveyed in time that does not grow with their width.
class CompressedFeatures : public FeatureSource {
 public:
  using FeatureSource::FeatureSource;

  std::uint64_t scan(const std::function<void(std::int64_t, Matrix)>& visit) final;
  std::uint64_t scan_nonzeros(const std::function<void(std::int64_t, const Csr&)>& visit) final;
  bool is_sparse() const final { return true; }

 private:
  virtual Csr read_nonzeros(std::int64_t first, std::int64_t count) = 0;
  void read(std::int64_t first, Matrix out) final;
};

struct FeatureInfo {
  std::int64_t rows = 0;
  std::int64_t width = 0;
  double density = 1;  // the share of non-zeros, after normalisation
  float shift = 0;     // that normalisation subtracts
  std::uint64_t hash = 0;
  bool normalized = false;
  bool plain = false;  // they are the array x of the plain form, which any host can read by itself
};

void fields(auto& archive, MaybeConst<FeatureInfo> auto& self) {
  archive(self.rows, self.width, self.density, self.shift, self.hash, self.normalized, self.plain);
}

struct FeatureSurvey {
  FeatureInfo info;
  std::vector<double> column_sizes;  // their root mean squares, before normalisation
};

/// Reads all features once, and refuses any that is not finite. The shift is the least of them, unless training has
/// fixed it.
FeatureSurvey survey_features(FeatureSource& source, bool normalized, std::optional<float> trained_shift);

/// Gets the features of `vertices[first]` and those after it, one in each row.
using FeatureSink = std::function<void(Index first, ConstMatrix rows)>;

/// Hands `sink` the features of `vertices`, which are sorted, in consecutive slices, normalised if `info` says so.
/// Throws InputError if the source is not the one that `info` describes.
void read_features(FeatureSource& source, const FeatureInfo& info, std::span<const GlobalId> vertices,
                   const FeatureSink& sink);

}  // namespace graft
