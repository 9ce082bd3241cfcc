#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>

#include <graft/core/text.hpp>

#include "labels.hpp"
#include "readers.hpp"
#include "table.hpp"

namespace graft {
namespace {

using Names = std::vector<std::string>;

Names id_names() { return {"id", "node_id", "vertex_id", "node", "vertex"}; }
Names label_names() { return {"label", "labels"}; }

std::optional<SplitBits> parse_split(const std::string& cell) {
  static const std::map<std::string, Split> splits{
      {"train", kTrain},           {"training", kTrain},  {"val", kValidation}, {"valid", kValidation},
      {"validation", kValidation}, {"eval", kValidation}, {"dev", kValidation}, {"test", kTest},
      {"testing", kTest}};
  if (const auto found = splits.find(lower_case(cell)); found != splits.end()) return bit_of(found->second);
  return marks_no_value(cell) ? std::optional<SplitBits>(0) : std::nullopt;
}

bool names_a_total(const std::string& id) {
  const std::string word = lower_case(id.substr(0, id.find(':')));
  return word == "total" || word == "totals" || word == "grand total" || word == "sum";
}

SplitBits split_in(const Table& table, std::size_t column) {
  if (const auto bits = parse_split(table.cell(column))) return *bits;
  table.reject(column, "expected train, val or test, or nothing for a vertex in no split");
}

/// The meaning of each column of a table of vertices.
class VertexColumns {
 public:
  VertexColumns(const Table& table, const ReadRequest& request, VertexTable::Use use)
      : table_(&table), given_(&request.options.columns), taken_(table.width()) {
    for (const std::string& name : given_->ignore) take(table.require(name, "dataset.columns.ignore"));
    const bool takes_features = use != VertexTable::kBesideFeatures;
    find_id(use == VertexTable::kFeatures);
    find_split();
    find_masks();
    const Names& wanted = given_->features.empty() && takes_features && !table.header().empty()
                              ? request.trained.feature_names
                              : given_->features;
    for (const std::string& name : wanted)
      features.push_back(take(table.require(
          name, given_->features.empty() ? "the weights, which were trained on it" : "dataset.columns.features")));
    if (use != VertexTable::kFeatures || !table.header().empty())
      find_labels(request.required, request.trained.features);
    if (wanted.empty() && takes_features) find_features();
  }

  std::optional<std::size_t> id;
  std::optional<std::size_t> split;
  std::vector<std::pair<std::size_t, Split>> masks;
  std::vector<std::size_t> labels;
  std::vector<std::size_t> features;
  std::vector<std::size_t> texts;  // that would be features if they were numbers

 private:
  std::size_t take(std::size_t column) {
    if (taken_[column])
      throw InputError({table_->path()}, fmt::format("{} has two uses; name it under one key of dataset.columns",
                                                     table_->column_text(column)));
    taken_[column] = true;
    return column;
  }

  std::optional<std::size_t> find_free(const Names& names) const {
    const auto found = table_->find(names);
    return found && !taken_[*found] ? found : std::nullopt;
  }

  void find_id(bool is_first_by_default) {
    const auto header = table_->header();
    if (given_->id != "none") {
      id = given_->id.empty() ? find_free(id_names()) : table_->require(given_->id, "dataset.columns.id");
      const bool names_an_id =
          std::ranges::any_of(header, [](const std::string& name) { return lower_case(name).ends_with("id"); });
      if (!id && !header.empty() && (table_->is_row_index(0) ? names_an_id : !is_first_by_default)) {
        throw InputError(
            {table_->path()},
            fmt::format("no column is named id (the header has {}); name one with dataset.columns.id, or set that "
                        "to none if the edges count the rows from 0",
                        quote_some(header)));
      }
      id = take(id.value_or(0));
    }
    for (std::size_t column = 0; column < header.size(); ++column)
      taken_[column] = taken_[column] || table_->is_row_index(column);
  }

  void find_split() {
    if (given_->split == "none") return;
    split = given_->split.empty() ? find_free({"split"}) : table_->require(given_->split, "dataset.columns.split");
    for (std::size_t column = 0; !split && column < taken_.size(); ++column) {
      const auto names_split = [&](const Table::Row& row) {
        return column < row.cells.size() && parse_split(row.cells[column]).value_or(0) != 0;
      };
      const auto fits = [&](const Table::Row& row) {
        return column >= row.cells.size() || parse_split(row.cells[column]);
      };
      if (!taken_[column] && std::ranges::all_of(table_->sample(), fits) &&
          std::ranges::any_of(table_->sample(), names_split))
        split = column;
    }
    if (split) take(*split);
  }

  void find_masks() {
    for (const Split kind : kSplits) {
      if (const auto column = find_free(kind == kValidation ? Names{"val_mask", "valid_mask", "validation_mask"}
                                                            : Names{kMaskNames[kind]}))
        masks.emplace_back(take(*column), kind);
    }
  }

  std::vector<std::size_t> free_columns() const {
    std::vector<std::size_t> columns;
    for (std::size_t column = 0; column < taken_.size(); ++column) {
      if (!taken_[column]) columns.push_back(column);
    }
    return columns;
  }

  void find_labels(Requires required, std::int64_t trained_features) {
    if (given_->label == Names{"none"}) return;
    for (const std::string& name : given_->label) {
      // A graph to predict on need not have the labels that training had.
      if (required == Requires::features && !table_->header().empty() && !parse_integer(name) &&
          !table_->find({&name, 1}))
        continue;
      labels.push_back(take(table_->require(name, "dataset.columns.label")));
    }
    if (!given_->label.empty()) return;
    std::optional<std::size_t> column = find_free(label_names());
    std::vector<std::size_t> free = free_columns();
    const std::filesystem::path name = bare_name(table_->path());
    const bool comes_last =
        name.extension() == ".content" || name.extension() == ".labeltable" || name.stem().string().ends_with("target");
    if (!column && comes_last && !free.empty()) column = free.back();
    if (!column && table_->header().empty() && std::ssize(free) != trained_features) {
      std::erase_if(free, [&](std::size_t other) { return table_->is_numeric(other); });
      if (free.size() == 1) column = free.front();
      if (!column && required != Requires::topology) {
        throw InputError({table_->path()},
                         "without a header it is not clear which column holds the labels; give its number with "
                         "dataset.columns.label (-1 is the last), or none");
      }
    }
    if (column) labels.push_back(take(*column));
  }

  void find_features() {
    for (const std::size_t column : free_columns()) (table_->is_numeric(column) ? features : texts).push_back(column);
  }

  const Table* table_;
  const ColumnOptions* given_;
  std::vector<bool> taken_;
};

Table::Format vertex_format(const DatasetOptions& options) {
  const ColumnOptions& given = options.columns;
  Names names{"split", given.id, given.split};
  for (const Names& more : {id_names(), label_names(), given.label, given.features, given.ignore})
    std::ranges::copy(more, std::back_inserter(names));
  std::erase(names, "none");
  return Table::format_for("nodes", options.text, std::move(names));
}

Names names_of(const Table& table, std::span<const std::size_t> columns) {
  Names names;
  for (const std::size_t column : columns) {
    if (!table.header().empty()) names.push_back(table.header()[column]);
  }
  return names;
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
      spdlog::warn("{}: columns of text are no features: {}; dataset.columns.ignore silences this",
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
  Table table(path, vertex_format(request.options));
  if (table.header_is_undecided() && table.first_row_reads_as_header()) table.take_header();
  if (table.sample().empty()) throw InputError({path}, "the table has no rows; give each vertex one");
  const VertexColumns columns(table, request, use);
  VertexTable result{.labels = {path.string(), std::ssize(columns.labels)},
                     .features = std::make_unique<Spool>(path.string()),
                     .width = std::ssize(columns.features),
                     .feature_names = names_of(table, columns.features)};
  RawLabels& labels = result.labels;
  LabelTexts label_texts;
  TextWatch watch(columns.texts);

  std::vector<float> values(columns.features.size());

  while (table.next()) {
    const Index vertex = result.ids.size();
    if (const Index known = result.ids.add(columns.id ? table.id(*columns.id) : std::to_string(vertex));
        known != vertex)
      table.reject(columns.id.value_or(0),
                   fmt::format("line {} has that id too, so keep one row for each vertex", labels.lines[known]));
    labels.lines.push_back(table.where().line);
    for (const std::size_t column : columns.labels) {
      if (labels.width == 1) {
        label_texts.add(table.cell(column), table.try_number(column));
      } else {
        labels.values.push_back(
            marks_no_value(table.cell(column)) ? NAN : table.number(column, "leave it empty for no label"));
      }
    }
    if (columns.split || !columns.masks.empty())
      result.splits.push_back(columns.split ? split_in(table, *columns.split) : 0);
    for (const auto& [column, split] : columns.masks) {
      if (table.number(column, "a mask holds true and false") != 0) result.splits.back() |= bit_of(split);
    }
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = table.number(columns.features[i], "correct it, or list the column in dataset.columns.ignore");
    result.features->append(std::as_bytes(std::span(values)));
    watch.see(table);
  }
  watch.finish(table);
  if (const Index last = result.ids.size() - 1; last > 0 && names_a_total(result.ids.name(last)))
    throw InputError({path, labels.lines.back()},
                     "the last row looks like a spreadsheet's totals; remove it, or move it up if it is a vertex");

  if (labels.width == 1) label_texts.finish(labels, request.options.task);
  if (columns.labels.size() > 1) labels.names = names_of(table, columns.labels);
  return result;
}

std::vector<SplitBits> read_split_table(const std::filesystem::path& path, const DatasetOptions& options,
                                        const VertexIds& ids) {
  Table table(path, Table::format_for("nodes", options.text, {"id", "split"}));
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
