#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// One line of a text table, and its cells.
namespace graft {

/// As a separator: any run of spaces and tabs.
inline constexpr char kBlanks = ' ';
/// As a separator: two colons, as MovieLens has them.
inline constexpr char kColons = ':';
inline constexpr std::size_t kMaxCells = 1 << 20;

enum Parsed : std::uint8_t { kWhole, kOpenQuote, kStrayQuote };

/// Cuts a line into cells, without their quotes and the blanks around them.
Parsed split_cells(std::string_view line, char separator, std::vector<std::string>& cells);

bool has_comment_mark(std::string_view line);

std::size_t count_filled(std::span<const std::string> cells);

/// The number of cells up to the last that is not empty.
std::size_t used_width(std::span<const std::string> cells);

}  // namespace graft
