#include "datasets/src/data/vertex_ids.hpp"

#include <algorithm>

#include <graft/core/error.hpp>

#include "core/src/util/hash.hpp"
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
  const Index vertex = slots_[slot_of(id)];
  return vertex == kFree ? std::nullopt : std::optional(vertex);
}

Index VertexIds::add(std::string_view id) {
  if (const auto known = find(id)) return *known;
  if (size_ == kMaxVertices)
    throw InputError("the graph has over " + std::to_string(kMaxVertices) + " vertices, which is the limit");
  if (!counts_from_zero() || as_count(id) != size_) {
    while (stored_count() < size_) store(std::to_string(stored_count()));
    store(id);
  }
  return size_++;
}

std::string_view VertexIds::stored(Index vertex) const {
  return std::string_view(text_).substr(offsets_[vertex], offsets_[vertex + 1] - offsets_[vertex]);
}

std::size_t VertexIds::slot_of(std::string_view id) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = hash_of(id) & mask;
  while (slots_[slot] != kFree && stored(slots_[slot]) != id) slot = (slot + 1) & mask;
  return slot;
}

void VertexIds::store(std::string_view id) {
  const Index added = stored_count();
  offsets_.push_back(std::ssize(text_.append(id)));
  const bool grows = 2 * offsets_.size() > slots_.size();
  if (grows) slots_.assign(std::max<std::size_t>(16, 2 * slots_.size()), kFree);
  for (Index vertex = grows ? 0 : added; vertex <= added; ++vertex) slots_[slot_of(stored(vertex))] = vertex;
}

std::vector<std::string> VertexIds::names() const {
  std::vector<std::string> all;
  all.reserve(stored_count());
  for (Index vertex = 0; vertex < stored_count(); ++vertex) all.emplace_back(stored(vertex));
  return all;
}

std::vector<Index> VertexIds::sort_if_numbers() {
  std::vector<std::pair<std::int64_t, Index>> numbers;
  for (Index vertex = 0; vertex < stored_count(); ++vertex) {
    const auto count = as_count(stored(vertex));
    if (!count) return {};
    numbers.emplace_back(*count, vertex);
  }
  if (numbers.empty()) return {};
  std::ranges::sort(numbers);
  VertexIds sorted;
  std::vector<Index> moved(numbers.size());
  for (const auto& [number, vertex] : numbers) moved[vertex] = sorted.add(stored(vertex));
  *this = std::move(sorted);
  return moved;
}

}  // namespace graft
