#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "core/src/util/invariant.hpp"
#include "runtime/src/device/gpu/pieces.hpp"
#include "runtime/src/device/tensors.hpp"

namespace graft {

/// One Device's copies of structure in a GPU's memory. The structure outlives them, and does not change.
class StructureCopies {
 public:
  explicit StructureCopies(const Device& device) : device_(&device) {}

  template <class Range>
  auto* operator()(const Range& range) {
    const std::span values(range);
    using Value = const std::ranges::range_value_t<Range>;
    if (values.empty()) return static_cast<Value*>(nullptr);
    at::Tensor& copy = arrays_[{values.data(), values.size_bytes()}];
    if (!copy.defined()) {
      auto* bytes = const_cast<std::byte*>(std::as_bytes(values).data());
      copy = at::from_blob(bytes, {std::ssize(std::as_bytes(values))}, at::kByte)
                 .to(torch_device(*device_), at::kByte, false, true);
    }
    const std::span on_gpu(static_cast<std::byte*>(copy.data_ptr()), values.size_bytes());
    assert_invariant(!device_->is_emulated() ||
                         std::memcmp(device_->gpu()->for_library(on_gpu).data(), values.data(), on_gpu.size()) == 0,
                     "structure stays as it is while an emulated GPU has a copy of it");
    return static_cast<Value*>(copy.const_data_ptr());
  }

  gpu::Pattern pattern(const Csr& csr) { return pattern(csr, csr.rows()); }

  /// The GPU's copy of the first `rows` rows.
  gpu::Pattern pattern(const Csr& csr, Index rows) {
    const auto& [pieces, hubs] = pieces_.try_emplace(&csr, csr).first->second;
    return {.offsets = (*this)(csr.offsets),
            .columns = (*this)(csr.columns),
            .rows = rows,
            .pieces = (*this)(pieces),
            .piece_count = std::ranges::lower_bound(pieces, rows, {}, &gpu::Piece::row) - pieces.begin(),
            .hubs = (*this)(hubs),
            .hub_count = std::ranges::lower_bound(hubs, rows, {}, &gpu::Hub::row) - hubs.begin(),
            .entries = csr.offsets[rows]};
  }

  /// Sparse features as the edges from their columns to their rows.
  const EdgeIndex& entries(const Csr& pattern, std::int64_t width) {
    return entries_.try_emplace(&pattern, pattern, static_cast<Index>(width)).first->second;
  }

  const std::vector<Index>& row_of_entry(const Csr& pattern) {
    std::vector<Index>& rows = rows_[&pattern];
    const bool known = !rows.empty();
    for (Index row = 0; !known && row < pattern.rows(); ++row) rows.insert(rows.end(), pattern.degree(row), row);
    return rows;
  }

 private:
  const Device* device_;
  std::map<std::pair<const void*, std::size_t>, at::Tensor> arrays_;
  std::map<const Csr*, gpu::Pieces> pieces_;
  std::map<const Csr*, EdgeIndex> entries_;
  std::map<const Csr*, std::vector<Index>> rows_;
};

}  // namespace graft
