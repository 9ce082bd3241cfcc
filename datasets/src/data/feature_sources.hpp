#pragma once

#include <memory>
#include <vector>

#include "core/src/graph/csr.hpp"
#include "core/src/io/array_file.hpp"
#include "datasets/src/data/array_store.hpp"
#include "datasets/src/data/features.hpp"

namespace graft {

std::shared_ptr<FeatureSource> array_features(ArrayFile file);

/// Float32 rows, one after the other. Vertex v has row `order[v]`, or row v if there is no order.
std::shared_ptr<FeatureSource> spooled_features(std::unique_ptr<Spool> rows, std::int64_t width,
                                                std::vector<Index> order = {});

/// The columns and weights of `rows`, which are held in memory. Refuses a width that its entries make implausible.
std::shared_ptr<FeatureSource> sparse_features(const std::string& name, Csr rows, std::int64_t width);

/// A feature that is not 0.
struct Nonzero {
  Index column = 0;
  float value = 0;
};

/// Rows of Nonzeros, of which row r has those from `offsets[r]` to `offsets[r + 1]`. `order` is as above.
std::shared_ptr<FeatureSource> spooled_nonzeros(std::unique_ptr<Spool> nonzeros, std::vector<std::int64_t> offsets,
                                                std::int64_t width, std::vector<Index> order = {});

/// The SciPy CSR matrix in the arrays x_indptr, x_indices, x_data and x_shape, which stays in its files.
std::shared_ptr<FeatureSource> csr_array_features(const ArrayStore& store);

/// The features of a dataset in the plain form, or null if this host has none at `path`.
std::shared_ptr<FeatureSource> find_plain_features(const std::filesystem::path& path);

/// Has the system read those into its cache. It does nothing if there are none.
void prefetch_plain_features(const std::filesystem::path& path);

}  // namespace graft
