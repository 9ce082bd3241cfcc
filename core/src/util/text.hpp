#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

namespace graft {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string lower_case(std::string_view text);
/// What a reader sees of a name: without letter case, Unicode form, width, invisible characters, and the blanks and
/// sentence marks at its ends. Text that is not UTF-8 loses only what is ASCII.
std::string plain_spelling(std::string_view text);
/// By plain spelling: the text with the highest count among those that have it.
std::unordered_map<std::string, std::string> commonest_spellings(
    const std::unordered_map<std::string, std::int64_t>& counts);

/// The whole of `text` as a number, in any locale.
std::optional<std::int64_t> parse_integer(std::string_view text);
/// The same with a decimal point and an exponent; "nan" and "inf" are numbers too.
std::optional<double> parse_number(std::string_view text);

/// A user's text for a message: in quotes, cut short, and without control characters.
std::string quote(std::string_view text);
/// The first few, quoted, with commas between them.
std::string quote_some(std::span<const std::string> texts);

/// The message for a stored file of a format that this release does not know.
std::string later_format_text(std::string_view found, std::int64_t known);

/// A cell that a CSV reader reads back as `text`. One that a spreadsheet would run as a formula gets a ' in front.
std::string csv_cell(std::string_view text);
/// One word of a shell's command line, in quotes if it needs them.
std::string shell_word(std::string_view text);
std::string escape_html(std::string_view text);

/// In milliseconds or seconds, with the unit.
std::string duration_text(double seconds);
std::string percent_text(double share);

}  // namespace graft
