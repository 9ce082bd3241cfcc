#include "datasets/src/encode/column_kinds.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <regex>
#include <set>
#include <unordered_set>

#include "core/src/util/text.hpp"
#include "datasets/src/table/cell_dates.hpp"
#include "datasets/src/table/cell_ids.hpp"
#include "datasets/src/table/cell_lists.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

using Cells = std::span<const std::string_view>;

/// Fewer cells than this may all differ by chance.
constexpr std::size_t kEnoughCells = 20;

double share_of(Cells cells, const auto& holds) {
  return static_cast<double>(std::ranges::count_if(cells, holds)) / static_cast<double>(cells.size());
}

double distinct_share(Cells cells) {
  return static_cast<double>(std::unordered_set(cells.begin(), cells.end()).size()) / static_cast<double>(cells.size());
}

/// The last word of a name such as order_id, playerID or "ZIP Code", in lower case.
std::string last_word(const std::string& name) {
  const auto is_upper = [&](std::size_t at) { return std::isupper(static_cast<unsigned char>(name[at])) != 0; };
  const auto is_letter = [&](std::size_t at) { return std::isalpha(static_cast<unsigned char>(name[at])) != 0; };
  std::size_t end = name.size();
  while (end > 0 && !is_letter(end - 1)) --end;
  std::size_t start = end;
  while (start > 0 && is_letter(start - 1) && (start == end || !is_upper(start) || is_upper(start - 1))) --start;
  return lower_case(name.substr(start, end - start));
}

bool is_named_like_a_code(const std::string& name) {
  static const std::set<std::string> words{"id",  "uuid",    "guid",     "key",   "code", "acct", "ssn",   "sku",
                                           "zip", "zipcode", "postcode", "phone", "isbn", "iban", "email", "hash"};
  return words.contains(last_word(name));
}

/// As account_no is, and days_on_account and votes_no are too.
bool may_be_named_like_a_code(const std::string& name) {
  const std::string word = last_word(name);
  return word == "no" || word == "account" || word == "number";
}

bool is_named_like_a_time(const std::string& name) {
  const std::string word = last_word(name);
  return word == "ts" || word == "at" || word == "created" || word == "updated" || word == "epoch" || word == "year" ||
         lower_case(name).find("time") != std::string::npos || lower_case(name).find("date") != std::string::npos;
}

/// Whole numbers that all differ, and either count the rows, or are named as accounts are and all equally long.
bool are_serial_numbers(const std::string& name, Cells cells, std::int64_t rows) {
  constexpr std::size_t kAccountDigits = 5;
  if (cells.size() < kEnoughCells ||
      !std::ranges::all_of(cells, [](std::string_view cell) { return parse_integer(cell).has_value(); }) ||
      distinct_share(cells) < 1)
    return false;
  const auto value_of = [](std::string_view cell) { return static_cast<double>(parse_integer(cell).value_or(0)); };
  const auto [least, most] = std::ranges::minmax(cells, {}, value_of);
  return value_of(most) - value_of(least) < static_cast<double>(rows) ||
         (may_be_named_like_a_code(name) && least.size() == most.size() && least.size() >= kAccountDigits);
}

/// Geom-GCN's tables state it in the name of a column of indices, as in feature(feature_amount:931).
std::int64_t stated_length(const std::string& name) {
  static const std::regex stated(R"re(feature_amount:(\d{1,6}))re");
  std::smatch match;
  return name.ends_with(')') && std::regex_search(name, match, stated) ? std::stoi(match.str(1)) : 0;
}

struct Shape {
  double skewness = 0;
  double kurtosis = 0;
};

Shape shape_of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  const auto moment = [&](int power) {
    return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                 [&](double value) { return std::pow(value - mean, power); }) /
           count;
  };
  const double variance = moment(2);
  return variance > 0 ? Shape{moment(3) / std::pow(variance, 1.5), moment(4) / (variance * variance)} : Shape();
}

Encoding kind_of_numbers(std::vector<double> values) {
  constexpr Shape kLongTailed{.skewness = 1.5, .kurtosis = 10};  // an exponential distribution has 2 and 9
  if (std::ranges::all_of(values, [](double value) { return value == 0 || value == 1; })) return Encoding::number;
  const Shape plain = shape_of(values);
  std::ranges::transform(values, values.begin(), signed_log);
  const bool has_long_tail = std::abs(plain.skewness) > kLongTailed.skewness || plain.kurtosis > kLongTailed.kurtosis;
  return has_long_tail && shape_of(values).kurtosis < plain.kurtosis ? Encoding::log : Encoding::standard;
}

/// The first that any cell has.
char separator_in(Cells cells) {
  for (const char separator : {'|', ';', ','}) {
    if (share_of(cells, [&](std::string_view cell) { return cell.find(separator) != std::string_view::npos; }) > 0)
      return separator;
  }
  return is_bracketed(cells.front()) ? ',' : '|';
}

/// A comma or a semicolon also stands in names and sentences, whose pieces come up again less often than a list's.
bool are_lists(Cells cells) {
  constexpr double kLeastShare = 0.05;
  if (std::ranges::all_of(cells, is_bracketed)) return true;
  const char separator = separator_in(cells);
  std::unordered_set<std::string_view> pieces;
  std::vector<std::string_view> items;
  double with_several = 0;
  double occurrences = 0;
  for (const std::string_view cell : std::unordered_set(cells.begin(), cells.end())) {
    split_items(cell, separator, items);
    pieces.insert(items.begin(), items.end());
    with_several += items.size() > 1 ? 1 : 0;
    occurrences += static_cast<double>(items.size());
  }
  const double distinct = distinct_share(cells) * static_cast<double>(cells.size());
  const auto kinds = static_cast<double>(pieces.size());
  return with_several >= kLeastShare * distinct &&
         (separator == '|' || (kinds <= distinct && occurrences >= 2 * kinds) ||
          (separator == ';' && occurrences > kinds && kinds <= distinct));
}

double mean_words(Cells cells) {
  std::vector<std::string> words;
  double total = 0;
  for (const std::string_view cell : cells) {
    // The parts of a code such as a1-b2 are no words.
    if (std::ranges::none_of(cell, [](unsigned char c) { return c == ' ' || c >= 0xE3; })) continue;
    split_into_words(cell, words);
    total += static_cast<double>(words.size());
  }
  return total / static_cast<double>(cells.size());
}

bool are_lists_of_fractions(Cells cells) {
  std::vector<double> numbers;
  return share_of(cells, [&](std::string_view cell) {
           return parse_vector(cell, numbers) && numbers.size() > 2 && cell.find('.') != std::string_view::npos;
         }) > 0.5;
}

/// A number with a unit or with thousands separators, which may be spaces of any kind.
bool is_an_amount(std::string_view cell) {
  constexpr std::size_t kLongest = 30;
  static const std::regex amount(
      R"re(\D*\d{1,3}(([,.' ]|\xC2\xA0|\xE2\x80\xAF)\d{3})+([.,]\d+)?\D*|[^\d,]+[\d.,]+|[\d.,]+[^\d,+]+)re");
  static const std::regex measure(R"re(-?\d+\.\d+ ?[A-Za-z]{1,3})re");  // as 70.3 kg and 71.25M are
  if (cell.size() < kLongest && cell.find('.') != std::string_view::npos &&
      std::regex_match(cell.begin(), cell.end(), measure))
    return true;
  std::string without_points(cell.substr(0, kLongest));
  std::erase(without_points, '.');
  return cell.size() < kLongest && is_like_a_number(without_points) &&
         std::regex_match(cell.begin(), cell.end(), amount);
}

/// `values` are the cells that are no gaps. Encoding::ignore stands for ids.
Encoding kind_of(const std::string& name, Cells cells, Cells values, std::int64_t rows) {
  constexpr double kNearlyAll = 0.9;
  if (values.empty()) return Encoding::category;
  if (stated_length(name) > 0 && common_vector_length(values) < stated_length(name)) return Encoding::indices;
  std::vector<double> numbers;
  for (const std::string_view cell : values) {
    if (const auto number = parse_quantity(cell); number && std::isfinite(*number)) numbers.push_back(*number);
  }
  const bool has_fractions = std::ranges::any_of(numbers, [](double number) { return number != std::trunc(number); });
  const bool are_numbers = 2 * numbers.size() > values.size();
  const bool has_leading_zeros = numbers.size() == values.size() && !has_fractions &&
                                 share_of(values, [](std::string_view cell) {
                                   return cell.size() > 2 && cell.starts_with('0') && parse_integer(cell);
                                 }) > 0;

  if (share_of(values, [](std::string_view cell) { return parse_date(cell, false).has_value(); }) > 0.5)
    return Encoding::date;
  const bool are_codes =
      (is_named_like_a_code(name) && !has_fractions && !is_bracketed(values.front())) || has_leading_zeros;
  if (are_codes && distinct_share(values) <= 0.5) return Encoding::category;
  if (are_codes && (rows >= std::int64_t{kEnoughCells} || !are_numbers)) return Encoding::ignore;
  if (common_vector_length(values) > 0 || are_lists_of_fractions(values)) return Encoding::vector;
  if (are_numbers)
    return are_serial_numbers(name, values, rows) && !is_named_like_a_time(name) ? Encoding::ignore
                                                                                 : kind_of_numbers(std::move(numbers));
  // Such cells are refused when they are encoded, which is better than taking each amount for a category.
  if (share_of(values, is_an_amount) + (static_cast<double>(numbers.size()) / static_cast<double>(values.size())) >
      kNearlyAll)
    return Encoding::standard;

  if (are_lists(cells)) return Encoding::categories;
  const double distinct = distinct_share(cells);
  const double words = mean_words(cells);
  if ((words >= 3 && distinct > 0.5) || (words >= 1.5 && distinct > kNearlyAll && cells.size() >= kEnoughCells) ||
      words >= 8)
    return Encoding::text;
  return distinct > kNearlyAll && cells.size() >= kEnoughCells ? Encoding::ignore : Encoding::category;
}

}  // namespace

ColumnEncoding choose_kind(const CellStore::Column& column, Cells cells, std::int64_t rows) {
  ColumnEncoding encoding{.column = column.name, .kind = column.kind};
  std::vector<std::string_view> values;
  std::ranges::remove_copy_if(cells, std::back_inserter(values), is_gap);

  if (encoding.kind == Encoding::automatic) {
    if (cells.empty() && !column.must_stay) return {.column = column.name, .reason = "it has no values to fit"};
    encoding.kind = values.empty() && column.must_stay ? Encoding::number : kind_of(column.name, cells, values, rows);
  }
  if (encoding.kind == Encoding::ignore && !column.must_stay)
    return {.column = column.name, .reason = "it looks like ids"};
  if (encoding.kind == Encoding::ignore)
    encoding.kind = std::ranges::all_of(values, [](std::string_view cell) { return parse_cell(cell).has_value(); })
                        ? Encoding::standard
                        : Encoding::category;

  if (encoding.kind == Encoding::categories) encoding.separator = cells.empty() ? '|' : separator_in(cells);
  if (encoding.kind == Encoding::indices) encoding.length = std::max<std::int64_t>(1, stated_length(column.name));
  if (encoding.kind == Encoding::vector) {
    std::vector<double> numbers;
    if (!values.empty()) parse_vector(values.front(), numbers);
    encoding.length = std::max<std::int64_t>(1, std::ssize(numbers));
  }
  return encoding;
}

bool is_gap(std::string_view cell) { return marks_no_value(cell) || cell == "[]" || spells_null(cell); }

std::string_view usual_spelling(std::string_view cell) {
  if (cell.ends_with(".0") && parse_integer(cell.substr(0, cell.size() - 2))) return cell.substr(0, cell.size() - 2);
  if (cell == "True" || cell == "TRUE") return "true";
  return cell == "False" || cell == "FALSE" ? "false" : cell;
}

bool is_missing_category(std::string_view cell, Spelling spelling) {
  return spelling == Spelling::exact ? cell.empty() : spells_null(cell) && cell != "None";
}

double signed_log(double value) { return std::copysign(std::log1p(std::abs(value)), value); }

}  // namespace graft
