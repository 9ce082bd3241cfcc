#include "datasets/src/data/feature_sources.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include <graft/core/error.hpp>

#include "datasets/src/data/array_store.hpp"

namespace graft {
namespace {

class ArrayFeatures final : public FeatureSource {
 public:
  ArrayFeatures(ArrayFile file, std::int64_t rows, std::int64_t width)
      : FeatureSource(file.name(), rows, width), file_(std::move(file)) {}

 private:
  void read(std::int64_t first, Matrix out) override { file_.read_rows(first, out.values()); }

  ArrayFile file_;
};

class SpooledFeatures final : public FeatureSource {
 public:
  SpooledFeatures(std::unique_ptr<Spool> rows, std::int64_t width, std::vector<Index> order)
      : FeatureSource(rows->name(),
                      order.empty() ? rows->size() / kValueBytes / std::max<std::int64_t>(1, width) : std::ssize(order),
                      width),
        spool_(std::move(rows)),
        order_(std::move(order)) {}

 private:
  static constexpr std::int64_t kValueBytes = sizeof(float);

  void read(std::int64_t first, Matrix out) override {
    const std::int64_t run = order_.empty() ? out.rows : 1;
    for (std::int64_t row = 0; row < out.rows; row += run) {
      const std::int64_t stored = order_.empty() ? first : order_[first + row];
      spool_->read(stored * out.width * kValueBytes,
                   std::as_writable_bytes(std::span(out.row(row), out.row(row + run))));
    }
  }

  std::unique_ptr<Spool> spool_;
  std::vector<Index> order_;
};

class SparseFeatures final : public FeatureSource {
 public:
  SparseFeatures(const std::string& name, Csr rows, std::int64_t width)
      : FeatureSource(name, rows.rows(), width), csr_(std::move(rows)) {}

 private:
  void read(std::int64_t first, Matrix out) override {
    std::ranges::fill(out.values(), 0.0F);
    for (std::int64_t row = 0; row < out.rows; ++row) {
      for (std::int64_t entry = csr_.offsets[first + row]; entry < csr_.offsets[first + row + 1]; ++entry) {
        float& value = out.row(row)[csr_.columns[entry]];
        value = csr_.weights.empty() ? 1 : value + csr_.weights[entry];
      }
    }
  }

  Csr csr_;
};

}  // namespace

std::shared_ptr<FeatureSource> array_features(ArrayFile file) {
  const std::vector<std::int64_t> shape = file.shape();
  if (shape.empty() || shape.size() > 2)
    throw InputError({file.name()}, fmt::format("the shape is {}; expected (vertices, features)", file.shape_text()));
  return std::make_shared<ArrayFeatures>(std::move(file), shape[0], shape.size() == 2 ? shape[1] : 1);
}

std::shared_ptr<FeatureSource> spooled_features(std::unique_ptr<Spool> rows, std::int64_t width,
                                                std::vector<Index> order) {
  return std::make_shared<SpooledFeatures>(std::move(rows), width, std::move(order));
}

std::shared_ptr<FeatureSource> sparse_features(const std::string& name, Csr rows, std::int64_t width) {
  constexpr std::int64_t kAlwaysPlausible = 1 << 16;
  if (width > std::max(kAlwaysPlausible, rows.entries())) {
    throw InputError({name}, fmt::format("it claims {} features but holds only {} non-zero values; number "
                                         "the features from 0, without long gaps",
                                         width, rows.entries()));
  }
  return std::make_shared<SparseFeatures>(name, std::move(rows), width);
}

std::shared_ptr<FeatureSource> find_plain_features(const std::filesystem::path& path) {
  try {
    if (!ArrayStore(path).has("x")) return nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
  return array_features(ArrayStore(path).open("x"));
}

}  // namespace graft
