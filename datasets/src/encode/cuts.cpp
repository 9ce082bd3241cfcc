#include "datasets/src/encode/cuts.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/util/text.hpp"
#include "datasets/src/table/cell_dates.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

/// The key that this share of them lies below. A long run of equal keys goes to the side that misses the share less.
double key_after(double share, const std::vector<double>& keys) {
  constexpr double kNegligibleShare = 0.05;
  const auto size = static_cast<double>(keys.size());
  const auto wanted =
      keys.begin() + std::min(std::ssize(keys), static_cast<std::ptrdiff_t>(std::llround(share * size)));
  if (wanted == keys.end()) return INFINITY;
  const auto [first, end] = std::ranges::equal_range(keys, *wanted);
  const bool goes_before =
      static_cast<double>(wanted - first) > kNegligibleShare * size && end - wanted < wanted - first;
  return goes_before && end != keys.end() ? *end : *wanted;
}

std::optional<double> read_cut(const std::string& name, const std::string& text, const ReadRequest& request) {
  request.log->use({"split." + name});
  if (text.empty()) return {};
  const bool are_dates = request.log->time_forms.are_dates();
  const std::optional<CellDate> date = parse_date(text, true);
  const DateOrder said = request.options.text.dates;
  const DateOrder order = date && said == DateOrder::automatic ? date->evident_order() : said;
  const bool is_clear = date && (!date->order_is_open || order != DateOrder::automatic);
  if (const auto time = !are_dates ? parse_cell(text) : (is_clear ? date->days(order) : std::nullopt)) return time;
  throw InputError({dataset_path(request.options)},
                   fmt::format("dataset.split.{} is {}; expected {}", name, quote(text),
                               are_dates ? "a date such as 2020-04-23" : "a number, as the dataset's times are"));
}

}  // namespace

Cuts with_no_split_empty(Cuts cuts, std::vector<double> keys, const SplitOptions& options) {
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  const std::int64_t count = std::ssize(keys);
  const std::int64_t for_test = options.train + options.val < 1 - 1e-9 && count > 1 ? 1 : 0;
  const std::int64_t for_validation = options.val > 0 && count > 1 + for_test ? 1 : 0;
  std::int64_t least = std::min<std::int64_t>(1, count);
  for (std::int64_t most = count - for_test - for_validation; double& cut : cuts) {
    const std::int64_t place = std::ranges::lower_bound(keys, cut) - keys.begin();
    const std::int64_t allowed = std::clamp(place, least, most);
    if (allowed != place) cut = allowed < count ? keys[allowed] : INFINITY;
    least = allowed + for_validation;
    most = count - for_test;
  }
  return cuts;
}

Cuts cuts_by_share(const std::vector<double>& keys, const SplitOptions& options) {
  return {key_after(options.train, keys), key_after(options.train + options.val, keys)};
}

Cuts cuts_in_time(const std::vector<double>& times, const ReadRequest& request) {
  const SplitOptions& options = request.options.split;
  const std::optional<double> validation = read_cut("val_from", options.val_from, request);
  const std::optional<double> test = read_cut("test_from", options.test_from, request);
  if (validation && test && *test < *validation)
    throw InputError({dataset_path(request.options)},
                     "dataset.split.test_from is before dataset.split.val_from; swap them");
  if (validation && test) return {*validation, *test};

  request.log->use({"split.train", "split.val"});
  const auto by_share = [&](const std::vector<double>& some, double train, double val) {
    const SplitOptions shares{.train = train, .val = val};
    return with_no_split_empty(cuts_by_share(some, shares), some, shares);
  };
  if (!validation && !test) return by_share(times, options.train, options.val);
  // The other cut divides the rows on its side of the given one.
  const auto given = std::ranges::lower_bound(times, validation.value_or(test.value_or(0)));
  if (validation) {
    const double share = options.train < 1 ? options.val / (1 - options.train) : 1;
    return {*validation, by_share({given, times.end()}, share, 1 - share).front()};
  }
  const double share = options.train / (options.train + options.val);
  return {std::min(test.value_or(0), by_share({times.begin(), given}, share, 1 - share).front()), test.value_or(0)};
}

}  // namespace graft
