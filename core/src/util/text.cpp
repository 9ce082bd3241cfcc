#include "core/src/util/text.hpp"

#include <spdlog/fmt/fmt.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <memory>

namespace graft {
namespace {

template <class T>
std::optional<T> parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const char* last = std::to_address(text.end());
  T value{};
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  return error == std::errc{} && end == last ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return lower;
}

std::string plain_spelling(std::string_view text) {
  const std::unique_ptr<utf8proc_uint8_t, decltype([](void* memory) { std::free(memory); })> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(std::string(text).c_str())));
  const std::string whole = folded ? reinterpret_cast<const char*>(folded.get()) : lower_case(text);
  std::string_view rest = whole;
  // Not +, - and #, which tell grades and languages apart.
  constexpr std::array<std::string_view, 12> kMarks{" ", ".", ",", ";", ":", "!", "?", "'", "\"", "。", "、", "’"};
  for (std::size_t before = 0; before != rest.size();) {
    before = rest.size();
    for (const std::string_view mark : kMarks) {
      if (rest.ends_with(mark)) rest.remove_suffix(mark.size());
      if (rest.starts_with(mark) && mark != ".") rest.remove_prefix(mark.size());
    }
  }
  return std::string(rest.empty() ? whole : rest);
}

std::unordered_map<std::string, std::string> commonest_spellings(
    const std::unordered_map<std::string, std::int64_t>& counts) {
  std::unordered_map<std::string, std::string> commonest;
  for (const auto& [text, count] : counts) {
    std::string& best = commonest.try_emplace(plain_spelling(text), text).first->second;
    if (std::tie(count, text) > std::tie(counts.at(best), best)) best = text;
  }
  return commonest;
}

std::optional<std::int64_t> parse_integer(std::string_view text) { return parse<std::int64_t>(text); }

std::optional<double> parse_number(std::string_view text) { return parse<double>(text); }

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::size_t length = std::min(text.size(), kLongest);
  const auto continues_a_character = [](unsigned char byte) { return (byte & 0xC0U) == 0x80; };
  while (length > 0 && length < text.size() && continues_a_character(text[length])) --length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return "'" + shown + (length < text.size() ? "...'" : "'");
}

std::string quote_some(std::span<const std::string> texts) {
  constexpr std::size_t kShown = 12;
  std::string list;
  for (const std::string& text : texts.first(std::min(texts.size(), kShown)))
    list += (list.empty() ? "" : ", ") + quote(text);
  if (texts.size() > kShown) list += fmt::format(" and {} more", texts.size() - kShown);
  return texts.empty() ? "nothing" : list;
}

std::string later_format_text(std::string_view found, std::int64_t known) {
  return fmt::format("the format is version {} and this Graft reads version {}; use a newer Graft", found, known);
}

std::string csv_cell(std::string_view text) {
  const std::size_t start = text.find_first_not_of(' ');
  const bool is_formula =
      start != std::string_view::npos && text.find_first_of("=+-@\t\r\n") == start && !parse_number(text);
  const bool is_plain = text.find_first_of(",;\"\t\r\n") == std::string_view::npos && !text.starts_with(' ') &&
                        !text.ends_with(' ') && !text.starts_with('#') && !text.starts_with('%');
  if (is_plain && !is_formula) return std::string(text);
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) {
    word +=
        c == '\'' ? std::string("'\\''") : std::string(1, std::iscntrl(static_cast<unsigned char>(c)) != 0 ? ' ' : c);
  }
  return word + "'";
}

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return escaped;
}

std::string duration_text(double seconds) {
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string percent_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

}  // namespace graft
