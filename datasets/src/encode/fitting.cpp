#include "datasets/src/encode/fitting.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "core/src/util/parallel.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/cell_values.hpp"
#include "datasets/src/encode/column_kinds.hpp"
#include "datasets/src/table/cell_ids.hpp"
#include "datasets/src/table/cell_lists.hpp"

namespace graft {
namespace {

/// Values that differ only in letter case and the like count together, under the spelling that most have.
std::unordered_map<std::string, std::int64_t> merge_spellings(
    const std::unordered_map<std::string, std::int64_t>& counts) {
  std::unordered_map<std::string, std::int64_t> merged;
  const auto commonest = commonest_spellings(counts);
  for (const auto& [value, count] : counts) merged[commonest.at(plain_spelling(value))] += count;
  return merged;
}

class ColumnFitter {
 public:
  ColumnFitter(CellStore& store, std::size_t column, const std::vector<bool>& fitted,
               std::span<const std::uint32_t> lots)
      : store_(&store), column_(column), fitted_(&fitted), lots_(lots) {}

  ColumnEncoding fit(std::int64_t widest, std::int64_t rows, double last_day) const {
    std::vector<std::string> cells = sample(false);
    const CellStore::Column& column = store_->columns()[column_];
    if (cells.empty() && column.kind == Encoding::vector) cells = sample(true);  // for the length alone
    ColumnEncoding encoding = choose_kind(column, std::vector<std::string_view>(cells.begin(), cells.end()), rows);

    if (encoding.kind == Encoding::category || encoding.kind == Encoding::categories) {
      fit_categories(encoding, widest);
    } else if (encoding.kind == Encoding::text) {
      encoding.length = widest;
    } else if (encoding.kind == Encoding::vector) {
      scan([&](std::int64_t, std::string_view cell) {
        encoding.marks_missing = encoding.marks_missing || is_gap(cell);
      });
    } else if (encoding.kind != Encoding::ignore) {
      const bool is_chosen_date =
          encoding.kind == Encoding::date && column.kind == Encoding::automatic && !column.must_stay;
      try {
        if (encoding.kind == Encoding::indices) {
          fit_length(encoding);
        } else if (const double largest = fit_scale(encoding); is_chosen_date && largest > last_day) {
          return {.column = column.name, .reason = "rows of the training period have later dates in it"};
        }
      } catch (const InputError&) {
        return encoding;  // encoding the column finds that cell again, and reports it with those of the other columns
      }
    }
    return encoding;
  }

 private:
  void scan(const auto& visit) const {
    store_->scan(column_, [&](std::int64_t row, std::string_view cell) {
      if ((*fitted_)[row]) visit(row, cell);
    });
  }

  /// Cells that are not empty, from all over the column.
  std::vector<std::string> sample(bool of_all_rows) const {
    constexpr std::size_t kMostCells = 20'000;
    constexpr std::size_t kMostBytes = 4 << 20;
    std::vector<std::pair<std::uint32_t, std::string>> drawn;
    std::size_t bytes = 0;
    std::uint64_t end_of_lots = std::uint64_t{1} << 32U;
    store_->scan(column_, [&](std::int64_t row, std::string_view cell) {
      if (lots_[row] >= end_of_lots || cell.empty() || !(of_all_rows || (*fitted_)[row])) return;
      bytes += drawn.emplace_back(lots_[row], cell).second.size();
      while (drawn.size() > kMostCells || (bytes > kMostBytes && drawn.size() > 2)) {
        end_of_lots -= (end_of_lots + 3) / 4;
        std::erase_if(drawn, [&](const auto& one) { return one.first >= end_of_lots; });
        bytes = 0;
        for (const auto& one : drawn) bytes += one.second.size();
      }
    });
    std::ranges::sort(drawn);
    std::vector<std::string> cells;
    cells.reserve(drawn.size());
    for (auto& one : drawn) cells.push_back(std::move(one.second));
    return cells;
  }

  void fit_length(ColumnEncoding& encoding) const {
    CellValues values(*store_, column_, encoding);
    scan([&](std::int64_t row, std::string_view cell) {
      for (const double index : values.indices(row, cell))
        encoding.length = std::max(encoding.length, static_cast<std::int64_t>(index) + 1);
    });
  }

  /// Welford's method, which keeps the digits of large values that lie close together. Returns the largest.
  double fit_scale(ColumnEncoding& encoding) const {
    CellValues values(*store_, column_, encoding);
    double count = 0;
    double squares = 0;
    double largest = -std::numeric_limits<double>::infinity();
    scan([&](std::int64_t row, std::string_view cell) {
      const std::optional<double> value = values.scalar(row, cell);
      encoding.marks_missing = encoding.marks_missing || !value;
      if (!value) return;
      largest = std::max(largest, *value);
      const double step = *value - encoding.mean;
      encoding.mean += step / ++count;
      squares += step * (*value - encoding.mean);
      encoding.has_time = encoding.has_time || (encoding.kind == Encoding::date && *value != std::floor(*value));
    });
    if (const double deviation = std::sqrt(squares / count); deviation > 0) encoding.deviation = deviation;
    encoding.date_order = values.date_order();
    return largest;
  }

  /// A value with only a few rows would let the model learn those rows by heart, and rare ones also train the feature
  /// that unseen ones get.
  void fit_categories(ColumnEncoding& encoding, std::int64_t widest) const {
    std::unordered_map<std::string, std::int64_t> counts;
    std::vector<std::string_view> items;
    std::int64_t rows = 0;
    const Spelling spelling = store_->text_options().spelling;
    scan([&](std::int64_t, std::string_view cell) {
      ++rows;
      if (encoding.kind == Encoding::categories) {
        split_items(cell, encoding.separator.front(), items);
      } else {
        items.assign(cell != "NA" && is_missing_category(cell, spelling) ? 0 : 1, cell);
        encoding.marks_missing = encoding.marks_missing || items.empty();
      }
      for (const std::string_view item : items) ++counts[std::string(usual_spelling(item))];
    });

    const std::int64_t least = rows < 20 ? 1 : std::clamp<std::int64_t>(rows / 200, 2, 10);
    if (spelling == Spelling::usual) {
      items.clear();
      for (const auto& [value, count] : counts) {
        if (count >= least) items.emplace_back(value);
      }
      if (encoding.kind == Encoding::category && !has_two_letter_codes(items) && counts.erase("NA") > 0)
        encoding.marks_missing = true;
      counts = merge_spellings(counts);
    }

    std::vector<std::pair<std::int64_t, std::string>> common;
    for (const auto& [value, count] : counts) {
      if (count >= least) common.emplace_back(-count, value);
    }
    std::ranges::sort(common);
    common.resize(std::min(std::ssize(common), widest - 2));
    for (auto& entry : common) encoding.values.push_back(std::move(entry.second));
    std::ranges::sort(encoding.values);
  }

  CellStore* store_;
  std::size_t column_;
  const std::vector<bool>* fitted_;
  std::span<const std::uint32_t> lots_;
};

}  // namespace

Encodings fit_encodings(CellStore& store, const std::vector<bool>& fitted, std::span<const std::uint32_t> lots,
                        std::int64_t widest, std::int64_t rows, double last_day) {
  Encodings encodings(store.columns().size());
  for_each_in_parallel(std::ssize(encodings), store.blocks() > 1, [&](std::int64_t column) {
    encodings[column] = ColumnFitter(store, column, fitted, lots).fit(widest, rows, last_day);
  });
  return encodings;
}

}  // namespace graft
