#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/src/graph/ids.hpp"

namespace graft {

/// The user's ids, which are text, and the vertices that they stand for. Ids that count up from 0 take no memory, and
/// others about 20 bytes besides their text.
class VertexIds {
 public:
  VertexIds() = default;
  explicit VertexIds(Index counted) : size_(counted) {}

  Index size() const { return size_; }
  bool counts_from_zero() const { return slots_.empty(); }
  std::optional<Index> find(std::string_view id) const;
  /// The id's vertex, which is the next one if the id is new.
  Index add(std::string_view id);
  std::string name(Index vertex) const {
    return counts_from_zero() ? std::to_string(vertex) : std::string(stored(vertex));
  }
  /// Empty if they count from 0.
  std::vector<std::string> names() const;

  /// If all ids are whole numbers, puts them in rising order and returns each former vertex's new number.
  std::vector<Index> sort_if_numbers();

 private:
  static constexpr Index kFree = -1;

  Index stored_count() const { return count_of(offsets_) - 1; }
  std::string_view stored(Index vertex) const;
  /// The slot that has the id, or the free one that it would get.
  std::size_t slot_of(std::string_view id) const;
  void store(std::string_view id);

  Index size_ = 0;
  std::string text_;  // of all ids, end to end
  std::vector<std::int64_t> offsets_{0};
  std::vector<Index> slots_;  // a hash table of vertices, with linear probing
};

}  // namespace graft
