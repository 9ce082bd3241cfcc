#include "datasets/src/table/cell_dates.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// Takes the pieces of a date from the front of a cell.
class DateCursor {
 public:
  struct Field {
    int value = 0;
    int digits = 0;  // 0 for a month's name
  };

  explicit DateCursor(std::string_view cell) : rest_(cell) {}

  bool is_done() const { return rest_.empty(); }

  /// The next character if it is one of `marks`, or else 0.
  char take(std::string_view marks) {
    if (rest_.empty() || marks.find(rest_.front()) == std::string_view::npos) return 0;
    return take_front(1).front();
  }

  std::optional<Field> number() {
    constexpr std::size_t kMostDigits = 8;
    const std::string_view digits = take_while([](unsigned char c) { return c >= '0' && c <= '9'; });
    if (digits.empty() || digits.size() > kMostDigits) return {};
    Field field{.digits = static_cast<int>(digits.size())};
    for (const char digit : digits) field.value = (10 * field.value) + (digit - '0');
    return field;
  }

  std::optional<Field> number_or_month() {
    constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                       "may",       "june",     "july",     "august",
                                                       "september", "october",  "november", "december"};
    const std::string name = word();
    if (name.empty()) return number();
    const auto* const month =
        std::ranges::find_if(kMonths, [&](std::string_view whole) { return whole.starts_with(name); });
    if (name.size() < 3 || month == kMonths.end()) return {};
    return Field{.value = static_cast<int>(month - kMonths.data()) + 1};
  }

  /// Such as 17:05, 5:05:30.5 PM or 17:05:30+02:00.
  std::optional<double> seconds() {
    const auto hour = number();
    const auto minute = take(":") != 0 ? number() : std::nullopt;
    const std::optional<double> second =
        take(":") != 0 ? parse_number(take_while([](char c) { return c == '.' || (c >= '0' && c <= '9'); })) : 0;
    if (!hour || !minute || !second || hour->value > 24 || minute->value > 59 || *second >= 61) return {};

    take(" ");
    const std::string suffix = word();
    int hours = hour->value;
    if (suffix == "am" || suffix == "pm") {
      hours = (hours % 12) + (suffix == "pm" ? 12 : 0);
    } else if (!suffix.empty() && suffix != "z" && suffix != "utc" && suffix != "gmt") {
      return {};
    }
    const std::optional<int> zone = zone_minutes();
    return zone ? std::optional((60.0 * ((60 * hours) + minute->value - *zone)) + *second) : std::nullopt;
  }

 private:
  std::optional<int> zone_minutes() {
    const char sign = take("+-");
    if (sign == 0) return 0;
    const auto hours = number();
    const auto minutes = take(":") != 0 ? number() : Field();
    if (!hours || !minutes || hours->digits > 4 || minutes->digits > 2) return {};
    const int total = hours->digits == 4 ? (60 * (hours->value / 100)) + (hours->value % 100) : 60 * hours->value;
    return (sign == '-' ? -1 : 1) * (total + minutes->value);
  }

  std::string word() {
    return lower_case(take_while([](unsigned char c) { return c >= 'A' && std::isalpha(c) != 0; }));
  }

  std::string_view take_while(const auto& belongs) {
    return take_front(std::ranges::find_if_not(rest_, belongs) - rest_.begin());
  }

  std::string_view take_front(std::size_t length) {
    const std::string_view front = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return front;
  }

  std::string_view rest_;
};

/// For a date that ends in its year. Two digits stand for 1969 to 2068, as in POSIX.
std::optional<CellDate> with_year_last(DateCursor::Field first, DateCursor::Field second, DateCursor::Field year,
                                       char mark, bool has_clock) {
  const bool names_month = first.digits == 0 || second.digits == 0;
  if (first.digits > 2 || second.digits > 2 || (!names_month && mark == ' ')) return {};
  if (year.digits == 2 && (names_month || mark == '/' || (mark == '.' && has_clock))) {
    year.value += year.value < 69 ? 2000 : 1900;
  } else if (year.digits != 4) {
    return {};
  }
  if (second.digits == 0 || (first.digits > 0 && mark == '.')) return CellDate{year.value, second.value, first.value};
  return CellDate{year.value, first.value, second.value, !names_month && first.value != second.value};
}

std::optional<CellDate> take_date(DateCursor& cursor, bool takes_digits) {
  const auto first = cursor.number_or_month();
  if (!first) return {};
  if (takes_digits && first->digits == 8)
    return CellDate{first->value / 10000, first->value / 100 % 100, first->value % 100};
  if (takes_digits && first->digits == 4 && cursor.is_done()) return CellDate{first->value};

  const char mark = cursor.take("-/. ");
  const auto second = mark != 0 ? cursor.number_or_month() : std::nullopt;
  if (!second) return {};
  if (first->digits == 4 && mark == '-' && second->digits == 2 && cursor.is_done())
    return CellDate{first->value, second->value};
  if (mark == ' ') cursor.take(",");
  const auto third = cursor.take({&mark, 1}) != 0 ? cursor.number() : std::nullopt;
  if (!third) return {};
  if (first->digits != 4) return with_year_last(*first, *second, *third, mark, !cursor.is_done());
  if (second->digits > 2 || third->digits > 2 || (mark == ' ' && second->digits > 0)) return {};
  return CellDate{first->value, second->value, third->value};
}

}  // namespace

DateOrder CellDate::evident_order() const {
  if (!order_is_open || (month > 12) == (day > 12)) return DateOrder::automatic;
  return month > 12 ? DateOrder::day_first : DateOrder::month_first;
}

std::optional<double> CellDate::days(DateOrder order) const {
  constexpr double kSecondsInDay = 86400;
  const bool swaps = order_is_open && order == DateOrder::day_first;
  const auto date = std::chrono::year(year) / (swaps ? day : month) / (swaps ? month : day);
  if (!date.ok()) return {};
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) + (seconds / kSecondsInDay);
}

std::optional<CellDate> parse_date(std::string_view cell, bool takes_digits) {
  DateCursor cursor(cell);
  std::optional<CellDate> date = take_date(cursor, takes_digits);
  if (!date || cursor.is_done()) return date;
  cursor.take(",");
  const std::optional<double> seconds = cursor.take("T ") != 0 ? cursor.seconds() : std::nullopt;
  if (!seconds || !cursor.is_done()) return {};
  date->seconds = *seconds;
  return date;
}

}  // namespace graft
