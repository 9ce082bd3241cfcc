#include "datasets/src/data/vertex_ids.hpp"

#include <algorithm>

#include <graft/core/error.hpp>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// Only the usual spelling counts, since 007 and 7 are different ids.
std::optional<std::int64_t> as_count(std::string_view id) {
  return id == "0" || (!id.empty() && id.front() >= '1' && id.front() <= '9') ? parse_integer(id) : std::nullopt;
}

}  // namespace

std::optional<Index> VertexIds::find(std::string_view id) const {
  if (counts_from_zero()) {
    const auto count = as_count(id);
    return count && *count < size_ ? std::optional(static_cast<Index>(*count)) : std::nullopt;
  }
  const auto found = vertices_.find(id);
  return found == vertices_.end() ? std::nullopt : std::optional(found->second);
}

Index VertexIds::add(std::string_view id) {
  if (const auto known = find(id)) return *known;
  if (size_ == kMaxVertices)
    throw InputError("the graph has over " + std::to_string(kMaxVertices) + " vertices, which is the limit");
  if (!counts_from_zero() || as_count(id) != size_) {
    while (count_of(names_) < size_) store(std::to_string(names_.size()));
    store(std::string(id));
  }
  return size_++;
}

void VertexIds::store(std::string id) {
  const Index vertex = count_of(names_);
  vertices_.emplace(names_.emplace_back(std::move(id)), vertex);
}

std::vector<Index> VertexIds::sort_if_numbers() {
  std::vector<std::pair<std::int64_t, Index>> numbers;
  for (const std::string& name : names_) {
    const auto count = as_count(name);
    if (!count) return {};
    numbers.emplace_back(*count, count_of(numbers));
  }
  if (numbers.empty()) return {};
  std::ranges::sort(numbers);
  VertexIds sorted;
  std::vector<Index> moved(numbers.size());
  for (const auto& [number, vertex] : numbers) moved[vertex] = sorted.add(names_[vertex]);
  *this = std::move(sorted);
  return moved;
}

}  // namespace graft
