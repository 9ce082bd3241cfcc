#include "datasets/src/encode/changed_columns.hpp"

#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// The least shares that are held possible, whatever training saw. So one row is enough to refuse a column that was
/// never empty, and a few rows may all come from a new city.
constexpr double kLeastEmpty = 0.0005;
constexpr double kLeastOther = 0.15;

/// Whether `count` of `rows` cells are of no use, where that share was `trained`, and chance does not explain it.
bool has_risen(std::int64_t count, std::int64_t rows, double trained, double least) {
  constexpr double kLeastRise = 0.25;
  constexpr double kChance = 0.001;
  if (count == 0) return false;
  const double share = static_cast<double>(count) / static_cast<double>(rows);
  const double expected = std::max(trained, least);
  const bool has_lost_half = 1 - share < (1 - trained) / 2;
  if (!has_lost_half || (count < rows && share - trained < kLeastRise)) return false;

  // Chernoff's bound on the chance of so many.
  const double divergence =
      (share * std::log(share / expected)) + (count < rows ? (1 - share) * std::log((1 - share) / (1 - expected)) : 0);
  return std::exp(-static_cast<double>(rows) * divergence) < kChance;
}

/// Empty if the column is as it was.
std::string change_in(const CellCounts& counts, const ColumnEncoding& trained) {
  const CellShares& before = trained.shares;
  if (has_risen(counts.empty, counts.rows, before.empty, kLeastEmpty))
    return fmt::format("the column {} is empty in {} of {} rows, against {} in training", quote(trained.column),
                       counts.empty, counts.rows, percent_text(before.empty));
  if (has_risen(counts.other, counts.rows - counts.empty, before.other, kLeastOther))
    return fmt::format(
        "the column {} has values that the model does not know, such as {}, in {} of {} rows, against {} "
        "in training (it knows {})",
        quote(trained.column), quote(counts.first_other), counts.other, counts.rows - counts.empty,
        percent_text(before.other), quote_some(trained.values));
  return "";
}

/// For rows that are too few to be refused, and for jobs that have labels to show the harm.
void warn_if_none_is_known(const std::filesystem::path& path, const CellCounts& counts, const ColumnEncoding& trained) {
  if (counts.other > 0 && counts.other + counts.empty == counts.rows)
    spdlog::warn("{}: the column {} has values such as {}, and none that training had ({}); check their spelling",
                 path.string(), quote(trained.column), quote(counts.first_other), quote_some(trained.values));
}

}  // namespace

void record_shares(std::span<const CellCounts> by_column, Encodings& encodings) {
  const auto share = [](std::int64_t count, std::int64_t rows) {
    return rows == 0 ? 1 : static_cast<double>(count) / static_cast<double>(rows);
  };
  for (std::size_t column = 0; const CellCounts& counts : by_column)
    encodings[column++].shares = {share(counts.empty, counts.rows), share(counts.other, counts.rows - counts.empty)};
}

void compare_with_training(const CellStore& store, const CountsByFile& counts, const Encodings& trained,
                           const ReadRequest& request) {
  const std::vector<std::string>& accepted = request.changed_columns;
  constexpr std::size_t kMostDescribed = 5;
  for (std::size_t file = 0; file < counts.size(); ++file) {
    std::vector<std::string> changes;
    std::vector<std::string> to_accept = accepted;
    for (std::size_t column = 0; column < trained.size(); ++column) {
      const std::string& name = trained[column].column;
      std::string change = request.predicts() ? change_in(counts[file][column], trained[column]) : "";
      if (std::ranges::count(accepted, lower_case(name), lower_case) > 0) continue;
      if (change.empty()) {
        warn_if_none_is_known(store.files()[file].path, counts[file][column], trained[column]);
        continue;
      }
      if (changes.size() < kMostDescribed) changes.push_back(std::move(change));
      to_accept.push_back(name);
    }
    if (!changes.empty())
      throw InputError(
          {store.files()[file].path},
          fmt::format("{}. The scores would be misleading; correct the table, or train again, or set {} to "
                      "score it as it is",
                      fmt::join(changes, "; "), override_text("predict.changed_columns", to_accept)));
  }
}

}  // namespace graft
