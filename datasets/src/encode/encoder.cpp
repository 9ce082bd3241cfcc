#include "datasets/src/encode/encoder.hpp"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "core/src/util/hash.hpp"
#include "core/src/util/parallel.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/encode/cell_values.hpp"
#include "datasets/src/encode/column_kinds.hpp"
#include "datasets/src/table/cell_lists.hpp"

namespace graft {
namespace {

/// Turns one column's cells into its features that are not 0, a block at a time.
class ColumnEncoder {
 public:
  ColumnEncoder(CellStore& store, std::size_t column, const ColumnEncoding& encoding, Index first_feature)
      : store_(&store),
        column_(column),
        encoding_(&encoding),
        first_feature_(first_feature),
        values_(store, column, encoding),
        counts_(store.files().size()) {
    for (std::int64_t place = 0; const std::string& value : encoding.values) {
      if (spelling() == Spelling::usual) places_by_plain_spelling_.emplace(plain_spelling(value), place);
      places_.emplace(value, place++);
    }
  }

  /// It stops at the column's first fault.
  void encode(std::int64_t block) {
    nonzeros_.clear();
    offsets_.assign(1, 0);
    watching([&] {
      store_->scan_block(block, column_, [&](std::int64_t row, std::string_view cell) {
        row_ = row;
        has_known_value_ = false;
        const bool has_value = add(row, cell);
        if (!has_value && encoding_->marks_missing) emit(encoding_->width() - 1, 1);
        count(cell, has_value);
        offsets_.push_back(nonzeros_.size());
      });
    });
  }

  const std::string& fault() const { return fault_; }
  std::string place_of_fault() const {
    return fmt::format("{} (line {})", quote(encoding_->column), store_->line_of(row_));
  }

  std::size_t rows() const { return offsets_.size() - 1; }
  std::span<const Nonzero> row(std::size_t in_block) const {
    return std::span(nonzeros_).subspan(offsets_[in_block], offsets_[in_block + 1] - offsets_[in_block]);
  }

  void finish() {
    watching([&] { values_.finish(); });
  }

  const CellCounts& counts_in(std::size_t file) const { return counts_[file]; }

 private:
  Spelling spelling() const { return store_->text_options().spelling; }

  void watching(const auto& work) {
    try {
      if (fault_.empty()) work();
    } catch (const InputError& error) {
      fault_ = error.what();
    }
  }

  void count(std::string_view cell, bool has_value) {
    CellCounts& counts = counts_[store_->file_of(row_)];
    ++counts.rows;
    if (!has_value) {
      ++counts.empty;
    } else if (!places_.empty() && !has_known_value_ && counts.other++ == 0) {
      counts.first_other = cell;
    }
  }

  void emit(std::int64_t feature, double value) {
    if (value != 0) nonzeros_.push_back({static_cast<Index>(first_feature_ + feature), static_cast<float>(value)});
  }

  /// False for a cell without a value.
  bool add(std::int64_t row, std::string_view cell) {
    switch (encoding_->kind) {
      case Encoding::category: {
        const bool has_value = !is_missing_category(cell, spelling()) || places_.contains(cell);
        if (has_value || !encoding_->marks_missing) emit(place_of(cell), 1);
        return has_value;
      }
      case Encoding::categories:
        add_categories(cell);
        return !features_.empty();
      case Encoding::text:
        add_words(cell);
        return !features_.empty();
      case Encoding::indices:
        for (const double index : values_.indices(row, cell)) {
          if (index < static_cast<double>(encoding_->length)) emit(static_cast<std::int64_t>(index), 1.0);
        }
        return nonzeros_.size() > offsets_.back();
      case Encoding::vector: {
        const std::span<const double> vector = values_.vector(row, cell);
        for (std::int64_t at = 0; const double value : vector) emit(at++, value);
        return !vector.empty();
      }
      default:
        return add_scalar(row, cell);
    }
  }

  /// A gap counts as the mean.
  bool add_scalar(std::int64_t row, std::string_view cell) {
    constexpr double kDaysInYear = 365.2425;
    const std::optional<double> value = values_.scalar(row, cell);
    const double filled = value.value_or(encoding_->mean);
    const double scaled =
        encoding_->kind == Encoding::number ? filled : (filled - encoding_->mean) / encoding_->deviation;
    if (std::abs(scaled) > std::numeric_limits<float>::max())
      values_.reject(row, cell, "a number nearer to the others");
    emit(0, scaled);
    if (!value || encoding_->kind != Encoding::date) return value.has_value();

    const std::array turns{*value / kDaysInYear, std::floor(*value) / 7, *value};
    for (std::int64_t feature = 1; const double turn : std::span(turns).first(encoding_->has_time ? 3 : 2)) {
      const auto angle = static_cast<float>(2 * std::numbers::pi * (turn - std::floor(turn)));
      emit(feature++, std::sin(angle));
      emit(feature++, std::cos(angle));
    }
    return true;
  }

  std::int64_t place_of(std::string_view value) {
    const auto place_in = [&](const auto& places, const auto& key) {
      const auto found = places.find(key);
      return found == places.end() ? std::nullopt : std::optional(found->second);
    };
    std::optional<std::int64_t> place = place_in(places_, usual_spelling(value));
    if (!place && !places_by_plain_spelling_.empty())
      place = place_in(places_by_plain_spelling_, plain_spelling(value));
    has_known_value_ = has_known_value_ || place;
    return place.value_or(std::ssize(encoding_->values));
  }

  void add_categories(std::string_view cell) {
    split_items(cell, encoding_->separator.front(), items_);
    features_.resize(items_.size());
    std::ranges::transform(items_, features_.begin(), [&](std::string_view item) { return place_of(item); });
    std::ranges::sort(features_);
    features_.erase(std::ranges::unique(features_).begin(), features_.end());
    for (const std::int64_t feature : features_) emit(feature, 1);
  }

  /// The counts of the words in each bucket, scaled to the length 1.
  void add_words(std::string_view cell) {
    split_into_words(cell, words_);
    features_.resize(words_.size());
    std::ranges::transform(words_, features_.begin(),
                           [&](const std::string& word) { return hash_of(word) % encoding_->length; });
    std::ranges::sort(features_);

    const std::size_t first = nonzeros_.size();
    double squares = 0;
    for (auto run = features_.begin(); run != features_.end();) {
      const auto end = std::upper_bound(run, features_.end(), *run);
      const auto count = static_cast<double>(end - run);
      emit(*std::exchange(run, end), count);
      squares += count * count;
    }
    for (Nonzero& nonzero : std::span(nonzeros_).subspan(first))
      nonzero.value /= static_cast<float>(std::sqrt(squares));
  }

  CellStore* store_;
  std::size_t column_;
  const ColumnEncoding* encoding_;
  Index first_feature_;
  CellValues values_;
  std::vector<CellCounts> counts_;                             // by the store's file
  std::unordered_map<std::string_view, std::int64_t> places_;  // of the categories
  std::unordered_map<std::string, std::int64_t> places_by_plain_spelling_;
  std::int64_t row_ = 0;  // the one read last
  std::string fault_;
  bool has_known_value_ = false;  // in that row
  std::vector<Nonzero> nonzeros_;
  std::vector<std::size_t> offsets_;  // by row
  std::vector<std::string_view> items_;
  std::vector<std::string> words_;
  std::vector<std::int64_t> features_;
};

bool has_fault(const ColumnEncoder& encoder) { return !encoder.fault().empty(); }

/// One message for all columns, so that the user need not find them run by run.
void report_faults(const std::vector<ColumnEncoder>& encoders) {
  constexpr std::size_t kMostNamed = 50;
  std::vector<const ColumnEncoder*> faulty;
  for (const ColumnEncoder& encoder : encoders) {
    if (has_fault(encoder)) faulty.push_back(&encoder);
  }
  if (faulty.empty()) return;
  std::vector<std::string> others;
  for (const ColumnEncoder* other : std::span(faulty).first(std::min(kMostNamed, faulty.size())).subspan(1))
    others.push_back(other->place_of_fault());
  if (faulty.size() > kMostNamed) others.push_back(fmt::format("and {} more", faulty.size() - kMostNamed));
  throw InputError(
      faulty.front()->fault() +
      (others.empty() ? "" : fmt::format(". These columns cannot be read either: {}", fmt::join(others, ", "))));
}

}  // namespace

EncodedCells encode_cells(CellStore& store, const Encodings& encodings, std::vector<Index> order) {
  const std::int64_t width = width_of(encodings);
  CountsByFile counts(store.files().size(), std::vector<CellCounts>(encodings.size()));
  if (width == 0) return {nullptr, counts};
  if (width > kMaxFeatures)
    throw InputError(
        {store.path()},
        fmt::format("its columns give {} features, and the limit is {}; list some in dataset.columns.ignore", width,
                    kMaxFeatures));

  std::unordered_map<std::string_view, std::size_t> columns;
  for (const CellStore::Column& column : store.columns()) columns.emplace(column.name, columns.size());
  std::vector<ColumnEncoder> encoders;
  for (Index first = 0; const ColumnEncoding& encoding : encodings) {
    if (encoding.kind != Encoding::ignore) encoders.emplace_back(store, columns.at(encoding.column), encoding, first);
    first += static_cast<Index>(encoding.width());
  }

  auto nonzeros = std::make_unique<Spool>(store.path().string());
  std::vector<std::int64_t> offsets{0};
  offsets.reserve(store.rows() + 1);
  std::vector<Nonzero> rows;
  for (std::int64_t block = 0; block < store.blocks(); ++block) {
    for_each_in_parallel(std::ssize(encoders), store.blocks() > 1,
                         [&](std::int64_t column) { encoders[column].encode(block); });
    if (std::ranges::any_of(encoders, has_fault)) continue;
    rows.clear();
    const std::int64_t before = offsets.back();
    for (std::size_t row = 0; row < encoders.front().rows(); ++row) {
      for (const ColumnEncoder& encoder : encoders) std::ranges::copy(encoder.row(row), std::back_inserter(rows));
      offsets.push_back(before + std::ssize(rows));
    }
    nonzeros->append(std::as_bytes(std::span(rows)));
  }
  for (ColumnEncoder& encoder : encoders) encoder.finish();
  report_faults(encoders);
  for (std::size_t file = 0; file < counts.size(); ++file) {
    auto encoder = encoders.begin();
    for (std::size_t column = 0; column < encodings.size(); ++column) {
      if (encodings[column].kind != Encoding::ignore) counts[file][column] = encoder++->counts_in(file);
    }
  }
  return {spooled_nonzeros(std::move(nonzeros), std::move(offsets), width, std::move(order)), std::move(counts)};
}

}  // namespace graft
