#pragma once

#include <optional>
#include <string_view>

#include "core/src/config/dataset_options.hpp"

namespace graft {

/// A date as a cell spells it: 2020-04-03, 2020/4/3, 2020-04, 3.4.2020, 3/4/20, 3 Apr 2020 or April 3, 2020, with or
/// without a time and a zone.
struct CellDate {
  int year = 0;
  int month = 1;
  int day = 1;
  bool order_is_open = false;  // as in 3/4/2020; `month` then has the first number, and `day` the second
  double seconds = 0;          // since midnight in UTC; the zone may take them out of the day

  /// The order that the numbers leave no doubt of.
  DateOrder evident_order() const;
  /// Since the start of 1970; none if the calendar has no such day.
  std::optional<double> days(DateOrder order) const;
};

/// With `takes_digits`, 2020 and 20200403 are dates too.
std::optional<CellDate> parse_date(std::string_view cell, bool takes_digits);

}  // namespace graft
