#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/src/graph/ids.hpp"

namespace graft {

/// The user's ids, which are text, and the vertices that they stand for. Ids that count up from 0 take no memory.
class VertexIds {
 public:
  VertexIds() = default;
  explicit VertexIds(Index counted) : size_(counted) {}
  VertexIds(VertexIds&&) noexcept = default;
  VertexIds& operator=(VertexIds&&) noexcept = default;
  ~VertexIds() = default;

  Index size() const { return size_; }
  bool counts_from_zero() const { return names_.empty(); }
  std::optional<Index> find(std::string_view id) const;
  /// The id's vertex, which is the next one if the id is new.
  Index add(std::string_view id);
  std::string name(Index vertex) const { return counts_from_zero() ? std::to_string(vertex) : names_[vertex]; }
  /// Empty if they count from 0.
  std::vector<std::string> names() const { return {names_.begin(), names_.end()}; }

  /// If all ids are whole numbers, puts them in rising order and returns each former vertex's new number.
  std::vector<Index> sort_if_numbers();

 private:
  void store(std::string id);

  Index size_ = 0;
  std::deque<std::string> names_;
  std::unordered_map<std::string_view, Index> vertices_;  // its keys point into names_
};

}  // namespace graft
