#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/src/util/text.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/encode/label_texts.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/vertex_columns.hpp"

namespace graft {
namespace {

using Names = std::vector<std::string>;

bool names_a_total(const std::string& id) {
  const std::string word = lower_case(id.substr(0, id.find(':')));
  return word == "total" || word == "totals" || word == "grand total" || word == "sum";
}

SplitBits split_in(const Table& table, std::size_t column) {
  if (const auto bits = parse_split(table.cell(column))) return *bits;
  table.reject(column, "expected train, val or test, or nothing for a vertex in no split");
}

Names names_of(const Table& table, std::span<const std::size_t> columns) {
  Names names;
  for (const std::size_t column : columns) {
    if (!table.header().empty()) names.push_back(table.header()[column]);
  }
  return names;
}

Names keys_of(const Table& table, std::span<const std::size_t> columns) {
  Names keys;
  for (const std::size_t column : columns) keys.push_back(table.column_key(column));
  return keys;
}

void warn_of_columns(const Table& table, const VertexColumns& columns, VertexTable::Use use) {
  if (const auto own_id = std::ranges::find(table.header(), "id", lower_case);
      own_id != table.header().end() && std::ranges::count(columns.features, own_id - table.header().begin()) > 0) {
    spdlog::warn(
        "{}: the column {} is a feature, since it does not hold the ids; list it in dataset.columns.ignore unless you "
        "mean that",
        table.path().string(), quote(*own_id));
  }
  if (columns.unused.empty()) return;
  spdlog::warn("{}: the columns {} are not used, since {}; dataset.columns.ignore silences this", table.path().string(),
               quote_some(keys_of(table, columns.unused)),
               use == VertexTable::kBesideFeatures ? "the features come from a file of their own"
                                                   : "the weights were not trained on them");
}

/// The column that is likeliest to hold the labels, of a table that names none.
std::string likeliest_label(const Table& table, const VertexColumns& columns) {
  static const Names usual{"class", "target", "y", "category", "type", "kind", "group", "community", "topic"};
  for (const std::string& name : usual) {
    const auto found = std::ranges::find(table.header(), name, lower_case);
    if (found != table.header().end()) return table.column_key(found - table.header().begin());
  }
  return columns.texts.size() == 1 ? table.column_key(columns.texts.front()) : "";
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
      // "1,234.5", "12 %" and "$3" are meant as numbers, and dates are not.
      if (cell.find('-', 1) != std::string::npos || std::ranges::count(cell, '.') > 1 ||
          cell.find_first_not_of("0123456789.,'%$+-() \xC2\xA0\xE2\x82\xAC\xAF\x80\xA3") != std::string::npos)
        balance.prose = true;
    }
  }

  void finish(const Table& table) const {
    Names ignored;
    for (const auto& [column, balance] : balances_) {
      if (balance.numbers + balance.words == 0) continue;
      if (balance.numbers > balance.words || !balance.prose) {
        throw InputError(
            {table.path()},
            fmt::format(
                "{} looks like numbers, but not all of its cells are plain ones; give each a number without units "
                "or thousands separators, or list it in dataset.columns.ignore",
                table.column_text(column)));
      }
      ignored.push_back(table.header().empty() ? table.column_text(column) : table.header()[column]);
    }
    if (!ignored.empty())
      spdlog::warn(
          "{}: these columns hold text, so they are not used as features: {}; dataset.columns.ignore silences this",
          table.path().string(), quote_some(ignored));
  }

 private:
  struct Balance {
    std::int64_t numbers = 0;
    std::int64_t words = 0;
    bool prose = false;
  };
  std::map<std::size_t, Balance> balances_;
};

}  // namespace

VertexTable read_vertex_table(const std::filesystem::path& path, const ReadRequest& request, VertexTable::Use use) {
  Table table = open_vertex_table(path, request.options);
  const VertexColumns columns(table, request, use);
  // Weights that name their outputs need no labels to predict, so nothing in those can stand in the way.
  const bool skips_labels = request.required == Requires::features && request.trained.outputs > 0;
  const std::span<const std::size_t> label_columns =
      std::span(columns.labels).first(skips_labels ? 0 : columns.labels.size());
  VertexTable result{.labels = {.origin = path.string(), .width = std::ssize(label_columns)},
                     .features = std::make_unique<Spool>(path.string()),
                     .width = std::ssize(columns.features),
                     .feature_names = names_of(table, columns.features),
                     .feature_keys = keys_of(table, columns.features),
                     .header = {table.header().begin(), table.header().end()}};
  RawLabels& labels = result.labels;
  if (columns.labels.empty()) labels.likeliest_column = likeliest_label(table, columns);
  LabelTexts label_texts;
  TextWatch watch(columns.texts);
  RoundingWatch rounding(result.width);
  std::vector<float> values(columns.features.size());

  while (table.next()) {
    const Index vertex = result.ids.size();
    if (const Index known = result.ids.add(columns.id ? table.id(*columns.id) : std::to_string(vertex));
        known != vertex)
      table.reject(columns.id.value_or(0),
                   fmt::format("line {} has that id too, so keep one row for each vertex", labels.lines[known]));
    labels.lines.push_back(table.where().line);
    for (const std::size_t column : label_columns) {
      const std::string& cell = table.cell(column);
      if (labels.width == 1) {
        label_texts.add(cell, table.try_number(column));
      } else if (std::ranges::count(request.options.unlabelled, cell) > 0) {
        labels.unlabelled_found.insert(cell);
        labels.values.push_back(NAN);
      } else {
        labels.values.push_back(marks_no_value(cell) ? NAN : table.number(column, "leave it empty for no label"));
      }
    }
    if (columns.split || !columns.masks.empty())
      result.splits.push_back(columns.split ? split_in(table, *columns.split) : 0);
    for (const auto& [column, split] : columns.masks) {
      if (table.number(column, "a mask holds true and false") != 0) result.splits.back() |= bit_of(split);
    }
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = rounding.round(
          i, table.exact_number(columns.features[i], "correct it, or list the column in dataset.columns.ignore"));
    result.features->append(std::as_bytes(std::span(values)));
    watch.see(table);
  }

  watch.finish(table);
  warn_of_columns(table, columns, use);
  rounding.warn(path.string(), result.feature_keys);
  if (const Index last = result.ids.size() - 1; last > 0 && names_a_total(result.ids.name(last)))
    throw InputError({path, labels.lines.back()},
                     "the last row looks like a spreadsheet's totals; remove it, or move it up if it is a vertex");

  if (labels.width == 1) label_texts.finish(labels, request.options);
  if (label_columns.size() > 1) labels.names = names_of(table, label_columns);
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
  while (table.next()) {
    if (table.width() != 2) throw InputError(table.where(), "expected an id, and train, val or test");
    const auto vertex = ids.find(table.id(0));
    if (!vertex) table.reject(0, "expected the id of a vertex");
    splits[*vertex] |= split_in(table, 1);
  }
  return splits;
}

}  // namespace graft
