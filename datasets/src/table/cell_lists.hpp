#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Cells that hold several things. A list may stand in brackets, as Python, JSON, NumPy and PostgreSQL write it.
namespace graft {

bool is_bracketed(std::string_view cell);

/// The items between separators, without the blanks and quotes around them, and without empty ones. Whatever
/// the usual `separator`, a|b and [a, b] are lists, since another program may have written next month's table.
void split_items(std::string_view cell, char separator, std::vector<std::string_view>& items);

/// Numbers with commas, semicolons, vertical bars or blanks between them. False if the cell holds anything else.
bool parse_vector(std::string_view cell, std::vector<double>& numbers);

/// The one length of the vectors in `cells`, which are not empty; 0 if they may be anything else, such as amounts with
/// thousands separators.
std::int64_t common_vector_length(std::span<const std::string_view> cells);

/// The runs of letters and digits, in lower case. A Chinese or Japanese character is a word by itself.
void split_into_words(std::string_view cell, std::vector<std::string>& words);

}  // namespace graft
