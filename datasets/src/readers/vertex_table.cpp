#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/readers/encoded_columns.hpp"
#include "datasets/src/readers/labels/label_columns.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/unused_input.hpp"
#include "datasets/src/readers/vertex_columns.hpp"
#include "datasets/src/table/cell_lists.hpp"
#include "datasets/src/table/time_column.hpp"

namespace graft {
namespace {

using Names = std::vector<std::string>;

bool names_a_total(const std::string& id) {
  const std::string word = lower_case(id.substr(0, id.find(':')));
  return word == "total" || word == "totals" || word == "grand total" || word == "sum";
}

void warn_of_columns(const Table& table, const VertexColumns& columns, const DatasetOptions& options,
                     VertexFile::Use use) {
  if (const auto own_id = std::ranges::find(table.header(), "id", lower_case);
      own_id != table.header().end() && !columns.are_encoded &&
      std::ranges::count(columns.features, own_id - table.header().begin()) > 0) {
    spdlog::warn(
        "{}: the column {} is a feature, since it does not hold the ids; list it in dataset.columns.ignore unless you "
        "mean that",
        table.path().string(), quote(*own_id));
  }
  report_unused_columns(table, columns.unused, options,
                        use == VertexFile::kBesideFeatures ? "the features come from a file of their own"
                                                           : "the weights were not trained on them");
}

/// The column that is likeliest to hold the labels, of a table that names none.
std::string likeliest_label(const Table& table, const VertexColumns& columns) {
  static const Names usual{"class", "target", "y", "category", "type", "kind", "group", "community", "topic"};
  for (const std::string& name : usual) {
    const auto found = std::ranges::find(table.header(), name, lower_case);
    if (found != table.header().end()) return table.column_key(found - table.header().begin());
  }
  std::vector<std::size_t> texts = columns.texts;
  if (columns.are_encoded)
    std::ranges::copy_if(columns.features, std::back_inserter(texts),
                         [&](std::size_t column) { return !table.is_numeric(column); });
  return texts.size() == 1 ? table.column_key(texts.front()) : "";
}

/// Watches the columns that were taken for text on the strength of the first rows.
class TextWatch {
 public:
  explicit TextWatch(std::span<const std::size_t> columns) {
    for (const std::size_t column : columns) balances_[column] = {};
  }

  void see(const Table& table) {
    for (auto& [column, balance] : balances_) {
      const std::string& cell = table.cell(column);
      if (marks_no_value(cell)) continue;
      ++(parse_cell(cell) ? balance.numbers : balance.words);
      balance.prose = balance.prose || !is_like_a_number(cell);
    }
  }

  /// Returns their names.
  Names finish(const Table& table) const {
    Names ignored;
    for (const auto& [column, balance] : balances_) {
      if (balance.numbers + balance.words == 0) continue;
      if (balance.numbers > balance.words || !balance.prose) {
        throw InputError(
            {table.path()},
            fmt::format(
                "{} looks like numbers, but not all of its cells are plain ones; give each a number without units "
                "or thousands separators, or give it a kind under dataset.encode, or list it in dataset.columns.ignore",
                table.column_text(column)));
      }
      ignored.push_back(table.header().empty() ? table.column_text(column) : table.header()[column]);
    }
    if (!ignored.empty())
      spdlog::warn(
          "{}: these columns hold text, so they are not used as features: {}; dataset.encode=auto uses them, and "
          "dataset.columns.ignore silences this",
          table.path().string(), quote_some(ignored));
    return ignored;
  }

 private:
  struct Balance {
    std::int64_t numbers = 0;
    std::int64_t words = 0;
    bool prose = false;
  };
  std::map<std::size_t, Balance> balances_;
};

/// The columns of numbers and of vectors that are features as they are.
class PlainFeatures {
 public:
  PlainFeatures(const Table& table, const VertexColumns& columns)
      : columns_(&columns), spool_(std::make_unique<Spool>(table.path().string())) {
    for (std::size_t at = 0; at < columns.lengths.size(); ++at) {
      const std::size_t column = columns.features[at];
      for (std::int64_t item = 0; item < std::max<std::int64_t>(1, columns.lengths[at]); ++item) {
        keys_.push_back(table.column_key(column));
        if (!table.header().empty())
          names_.push_back(table.header()[column] + (columns.lengths[at] > 0 ? fmt::format("[{}]", item) : ""));
      }
    }
    rounding_ = RoundingWatch(std::ssize(keys_));
  }

  void add_row(Table& table) {
    row_.clear();
    for (std::size_t at = 0; at < columns_->lengths.size(); ++at) {
      const std::size_t column = columns_->features[at];
      const std::int64_t length = columns_->lengths[at];
      const char* const remedy =
          marks_no_value(table.cell(column))
              ? "set dataset.encode=auto to fill in empty cells, or list the column in dataset.columns.ignore"
              : "correct it, or list the column in dataset.columns.ignore";
      if (length == 0) {
        add(table.exact_number(column, remedy));
        continue;
      }
      const auto is_finite = [](double value) { return std::abs(value) <= std::numeric_limits<float>::max(); };
      if (!parse_vector(table.cell(column), vector_) || std::ssize(vector_) != length ||
          !std::ranges::all_of(vector_, is_finite))
        table.reject(column, fmt::format("expected a vector of {} finite numbers; {}", length, remedy));
      for (const double value : vector_) add(value);
    }
    spool_->append(std::as_bytes(std::span(row_)));
  }

  FeatureColumns finish(std::vector<Index> order) {
    rounding_.warn(spool_->name(), keys_);
    if (keys_.empty()) return {};
    auto values = spooled_features(std::move(spool_), std::ssize(keys_), std::move(order));
    return {std::move(values), std::move(names_), std::move(keys_)};
  }

 private:
  void add(double value) { row_.push_back(rounding_.round(row_.size(), value)); }

  const VertexColumns* columns_;
  std::unique_ptr<Spool> spool_;
  Names names_;
  Names keys_;
  RoundingWatch rounding_{0};
  std::vector<float> row_;
  std::vector<double> vector_;
};

}  // namespace

VertexFile read_vertex_file(const std::filesystem::path& path, const ReadRequest& request, VertexFile::Use use,
                            const std::function<std::vector<Index>(const VertexFile&)>& order_of) {
  Table table =
      open_vertex_table(path, request.options, encoded_names(request.options.encode, request.trained.encodings));
  const VertexColumns columns(table, request, use);
  table.append(request.added.get());
  if (!columns.are_chosen && columns.are_encoded && !columns.labels.empty() && !request.has_trained_schema() &&
      request.required == Requires::labels && request.options.text.spelling == Spelling::usual)
    refuse_roles_as_features(table, columns.features, request.options);
  request.log->use({"columns.id", "columns.label", "columns.split", "columns.features", "columns.ignore"});
  VertexFile result{.vertices = {.ids_are_positions = !columns.id},
                    .labels = {{.origin = path.string()}},
                    .header = {table.header().begin(), table.header().end()}};
  VertexIds& ids = result.vertices.ids;
  RawLabels& found = result.labels.labels;
  std::vector<SplitBits>& splits = result.labels.splits;
  std::vector<std::int64_t>& lines = found.lines;
  if (columns.labels.empty()) found.likeliest_column = likeliest_label(table, columns);
  LabelColumns labels(columns.labels, request, found);
  std::optional<TimeColumn> times;
  if (columns.time) table.require_readable(times.emplace(table, *columns.time, "").column());
  TextWatch watch(columns.texts);
  PlainFeatures features(table, columns);
  std::optional<EncodedColumns> encoded;
  if (columns.are_encoded)
    encoded.emplace(table, columns.features, columns.are_chosen, request.options.encode, request.trained.encodings);

  Index own_rows = 0;
  while (table.next()) {
    const Index vertex = ids.size();
    if (&table.source() == &table) ++own_rows;
    if (const Index known = ids.add(columns.id ? table.key(columns.key) : std::to_string(vertex)); known != vertex)
      table.reject(columns.id.value_or(0),
                   fmt::format("line {}{} has that id too, so keep one row for each vertex", lines[known],
                               known < own_rows && vertex >= own_rows ? " of " + path.string() : ""));
    lines.push_back(table.line());
    labels.add_row(table);
    if (times) times->add_row(table);
    if (columns.split || !columns.masks.empty()) splits.push_back(columns.split ? split_in(table, *columns.split) : 0);
    for (const auto& [column, split] : columns.masks) {
      if (table.source_has(column) && table.number(column, "a mask holds true and false") != 0)
        splits.back() |= bit_of(split);
    }
    features.add_row(table);
    if (encoded) encoded->add_row(table);
    watch.see(table);
  }

  result.text_columns = watch.finish(table);
  warn_of_columns(table, columns, request.options, use);

  if (const Index last = ids.size() - 1; last > 0 && names_a_total(ids.name(last)))
    throw InputError({last < own_rows ? path : table.source().path(), lines.back()},
                     "the last row looks like a spreadsheet's totals; remove it, or move it up if it is a vertex");
  labels.finish(table);
  if (times) result.vertices.times = times->finish(table, request.log->time_forms);

  std::vector<Index> order = order_of ? order_of(result) : std::vector<Index>();
  result.vertices.features = encoded ? FeatureColumns{.cells = encoded->finish(), .rows_of_cells = std::move(order)}
                                     : features.finish(std::move(order));
  return result;
}

std::string column_with_ids(const std::filesystem::path& path, const DatasetOptions& options,
                            const std::set<std::string>& ids, std::size_t more_than) {
  Table table = open_vertex_table(path, options);
  std::map<std::size_t, std::set<std::string>> found;  // by column; one that repeats a value holds no ids
  for (std::size_t column = 0; column < table.width(); ++column) {
    std::set<std::string_view> seen;
    const auto is_new = [&](const Table::Row& row) {
      return column < row.cells.size() && seen.insert(row.cells[column]).second;
    };
    if (std::ranges::all_of(table.sample(), is_new)) found[column];
  }

  while (table.next()) {
    for (auto& [column, matches] : found) {
      if (ids.contains(table.cell(column))) matches.insert(table.cell(column));
    }
  }
  const auto best = std::ranges::max_element(found, {}, [](const auto& entry) { return entry.second.size(); });
  return best != found.end() && best->second.size() > more_than ? table.column_key(best->first) : "";
}

std::vector<SplitBits> read_split_table(const std::filesystem::path& path, const DatasetOptions& options,
                                        const VertexIds& ids) {
  Table table(path, Table::format_for(Headers::nodes, options, {"id", "split"}));
  std::vector<SplitBits> splits(ids.size());
  const std::size_t split = table.width() == 2 ? table.resolve("split").value_or(1) : 1;
  while (table.next()) {
    if (table.width() != 2) throw InputError(table.where(), "expected an id, and train, val or test");
    const auto vertex = ids.find(table.id(1 - split));
    if (!vertex) table.reject(1 - split, "expected the id of a vertex");
    splits[*vertex] |= split_in(table, split);
  }
  return splits;
}

}  // namespace graft
