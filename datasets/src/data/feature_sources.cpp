#include "datasets/src/data/feature_sources.hpp"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>

#include <graft/core/error.hpp>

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

  bool is_sparse() const override { return true; }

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

class SpooledNonzeros final : public CompressedFeatures {
 public:
  SpooledNonzeros(std::unique_ptr<Spool> nonzeros, std::vector<std::int64_t> offsets, std::int64_t width,
                  std::vector<Index> order)
      : CompressedFeatures(nonzeros->name(), order.empty() ? std::ssize(offsets) - 1 : std::ssize(order), width),
        spool_(std::move(nonzeros)),
        offsets_(std::move(offsets)),
        order_(std::move(order)) {}

 private:
  Csr read_nonzeros(std::int64_t first, std::int64_t count) override {
    Csr slice;
    const std::int64_t run = order_.empty() ? count : 1;
    for (std::int64_t row = first; row < first + count; row += run) {
      const std::int64_t stored = order_.empty() ? row : order_[row];
      const std::int64_t shift = slice.entries() - offsets_[stored];
      for (std::int64_t next = stored + 1; next <= stored + run; ++next)
        slice.offsets.push_back(offsets_[next] + shift);

      buffer_.resize(offsets_[stored + run] - offsets_[stored]);
      spool_->read(offsets_[stored] * std::int64_t{sizeof(Nonzero)}, std::as_writable_bytes(std::span(buffer_)));
      slice.columns.resize(slice.offsets.back());
      slice.weights.resize(slice.offsets.back());
      std::ranges::transform(buffer_, slice.columns.end() - std::ssize(buffer_), &Nonzero::column);
      std::ranges::transform(buffer_, slice.weights.end() - std::ssize(buffer_), &Nonzero::value);
    }
    return slice;
  }

  std::unique_ptr<Spool> spool_;
  std::vector<std::int64_t> offsets_;
  std::vector<Index> order_;
  std::vector<Nonzero> buffer_;
};

class CsrArrays final : public CompressedFeatures {
 public:
  CsrArrays(const ArrayStore& store, std::int64_t rows, std::int64_t width)
      : CompressedFeatures(store.open("x_data").name(), rows, width),
        offsets_(store.open("x_indptr")),
        columns_(store.open("x_indices")),
        values_(store.open("x_data")) {
    require(offsets_.size() == rows + 1 && columns_.size() == values_.size());
  }

 private:
  void require(bool holds) const {
    if (!holds)
      throw InputError({name()},
                       "the arrays x_indptr, x_indices, x_data and x_shape do not form a CSR matrix with sorted "
                       "indices; write them again from scipy.sparse.csr_matrix, after sum_duplicates()");
  }

  Csr read_nonzeros(std::int64_t first, std::int64_t count) override {
    // Going back in an archive would start it again, so the offset that two slices share is kept.
    std::vector<double> numbers(count + 1, end_);
    offsets_.read(first == 0 ? 0 : first + 1, std::span(numbers).subspan(first == 0 ? 0 : 1));
    require(std::ranges::all_of(numbers, [&](double offset) { return is_index_below(offset, values_.size() + 1); }) &&
            std::ranges::is_sorted(numbers));
    const auto start = static_cast<std::int64_t>(numbers.front());
    end_ = numbers.back();
    Csr slice;
    for (const double offset : std::span(numbers).subspan(1))
      slice.offsets.push_back(static_cast<std::int64_t>(offset) - start);
    require(slice.offsets.back() <= count * width());

    slice.weights.resize(slice.offsets.back());
    values_.read(start, std::span(slice.weights));
    numbers.resize(slice.offsets.back());
    columns_.read(start, std::span(numbers));
    for (const double column : numbers) {
      require(is_index_below(column, width()));
      slice.columns.push_back(static_cast<Index>(column));
    }
    for (Index row = 0; row < count; ++row)
      require(std::ranges::adjacent_find(slice[row], std::greater_equal()) == slice[row].end());
    return slice;
  }

  ArrayFile offsets_;
  ArrayFile columns_;
  ArrayFile values_;
  double end_ = 0;  // of the slice read last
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

std::shared_ptr<FeatureSource> spooled_nonzeros(std::unique_ptr<Spool> nonzeros, std::vector<std::int64_t> offsets,
                                                std::int64_t width, std::vector<Index> order) {
  return std::make_shared<SpooledNonzeros>(std::move(nonzeros), std::move(offsets), width, std::move(order));
}

std::shared_ptr<FeatureSource> csr_array_features(const ArrayStore& store) {
  ArrayFile file = store.open("x_shape");
  std::array<double, 2> shape{};
  if (file.size() == 2) file.read(0, std::span<double>(shape));
  if (!is_index_below(shape[0] - 1, kMaxVertices) || !is_index_below(shape[1] - 1, kMaxFeatures))
    throw InputError({file.name()}, "expected two numbers: of the vertices, and of the features");
  return std::make_shared<CsrArrays>(store, static_cast<std::int64_t>(shape[0]), static_cast<std::int64_t>(shape[1]));
}

std::shared_ptr<FeatureSource> find_plain_features(const std::filesystem::path& path) {
  try {
    if (!ArrayStore(path).has("x")) return nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
  return array_features(ArrayStore(path).open("x"));
}

void prefetch_plain_features(const std::filesystem::path& path) {
  // The system heeds only so much of one request.
  constexpr off_t kRequestBytes = 128 << 10;
  std::error_code absent;
  const int file =
      open((std::filesystem::is_directory(path, absent) ? path / "x.npy" : path).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  for (off_t at = 0, size = lseek(file, 0, SEEK_END); at < size; at += kRequestBytes)
    posix_fadvise(file, at, kRequestBytes, POSIX_FADV_WILLNEED);
  close(file);
}

}  // namespace graft
