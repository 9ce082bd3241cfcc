#pragma once

#include <span>
#include <string>
#include <string_view>

/// What a missing value and an id are, for every reader.
namespace graft {

/// Whether a cell is one of the ways in which databases, pandas, R and spreadsheets write that there is no value.
bool spells_null(std::string_view cell);
/// Whether it can be nothing else. NULL is no name, but null may be a word and NA a league.
bool is_surely_null(std::string_view cell);
/// Whether NA is a name among these cells, as it is beside EU and AS.
bool has_two_letter_codes(std::span<const std::string_view> cells);

/// Writes a whole number that has passed through a float, such as 100000.0 or 1e+05, as the integer that it was.
void mend_whole_number(std::string& id);

}  // namespace graft
