#include "datasets/src/data/cell_store.hpp"

#include <algorithm>

namespace graft {

CellStore::CellStore(const std::filesystem::path& path, std::vector<Column> columns, TextOptions text, char usual_mark)
    : files_{{path, usual_mark}},
      columns_(std::move(columns)),
      text_(text),
      open_(columns_.size()),
      spool_(path.string()) {}

void CellStore::add(std::size_t column, std::string_view cell) {
  open_[column].append(cell).push_back('\0');
  open_bytes_ += cell.size() + 1;
}

void CellStore::end_row(std::int64_t line) {
  constexpr std::size_t kBlockBytes = 2 << 20;
  constexpr std::size_t kBytesOfColumn = 256;  // each column of a block is read by itself
  if (line_jumps_.empty() || line - line_jumps_.back().second != rows_ - line_jumps_.back().first)
    line_jumps_.emplace_back(rows_, line);
  ++rows_;
  if (open_bytes_ >= std::max(kBlockBytes, kBytesOfColumn * columns_.size())) close_block();
}

void CellStore::close_block() {
  if (rows_ == first_rows_.back()) return;
  for (std::string& cells : open_) {
    spool_.append(std::as_bytes(std::span(cells)));
    offsets_.push_back(spool_.size());
    cells.clear();
  }
  first_rows_.push_back(rows_);
  open_bytes_ = 0;
}

std::int64_t CellStore::line_of(std::int64_t row) const {
  const auto& [first, line] =
      *std::prev(std::ranges::upper_bound(line_jumps_, row, {}, [](const auto& jump) { return jump.first; }));
  return line + (row - first);
}

std::string CellStore::read(std::int64_t block, std::size_t column) {
  const std::size_t at = (block * columns_.size()) + column;
  std::string cells(offsets_[at + 1] - offsets_[at], '\0');
  const std::scoped_lock lock(mutex_);
  spool_.read(offsets_[at], std::as_writable_bytes(std::span(cells)));
  return cells;
}

}  // namespace graft
