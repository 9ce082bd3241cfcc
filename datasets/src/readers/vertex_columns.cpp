#include "datasets/src/readers/vertex_columns.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

using Names = std::vector<std::string>;

Names id_names() { return {"id", "node_id", "vertex_id", "node", "vertex"}; }
Names label_names() { return {"label", "labels"}; }

}  // namespace

Table open_vertex_table(const std::filesystem::path& path, const DatasetOptions& options, Names names) {
  const ColumnOptions& given = options.columns;
  names.insert(names.end(), {"split", given.id, given.split, given.time});
  for (const Names& more : {id_names(), label_names(), given.label, given.features, given.ignore, given.more_ids})
    std::ranges::copy(more, std::back_inserter(names));
  std::erase(names, "none");

  Table table(path, Table::format_for(Headers::nodes, options, std::move(names)));
  if (table.header_is_undecided() && table.first_row_reads_as_header()) table.take_header();
  if (table.sample().empty()) throw InputError({path}, "the table has no rows; give each vertex one");
  return table;
}

std::optional<SplitBits> parse_split(const std::string& cell) {
  static const std::map<std::string, Split> splits{
      {"train", kTrain},           {"training", kTrain},  {"val", kValidation}, {"valid", kValidation},
      {"validation", kValidation}, {"eval", kValidation}, {"dev", kValidation}, {"test", kTest},
      {"testing", kTest}};
  if (const auto found = splits.find(lower_case(cell)); found != splits.end()) return bit_of(found->second);
  return marks_no_value(cell) ? std::optional<SplitBits>(0) : std::nullopt;
}

VertexColumns::VertexColumns(const Table& table, const ReadRequest& request, VertexFile::Use use)
    : table_(&table), given_(columns_for(table, request.options)), taken_(table.width()) {
  for (const std::string& name : given_.ignore) taken_[table.require(name, given_.key("ignore"))] = true;
  const bool takes_features = use != VertexFile::kBesideFeatures && !request.trained.features_are_degrees;
  are_chosen = !given_.features.empty();
  are_encoded = request.encodes_vertices(true) && (takes_features || are_chosen);
  find_id(use == VertexFile::kFeatures);
  for (std::size_t column = 0; column < taken_.size(); ++column)
    taken_[column] = taken_[column] || table.is_row_index(column);
  find_split(request.required);
  find_masks();
  if (const auto column = table.resolve(given_.time); column && request.reads_times()) time = take(*column);
  if (!request.trained.features_are_degrees) find_named_features(request, takes_features);
  if (use != VertexFile::kFeatures || !table.header().empty()) find_labels(request);

  if (are_encoded) {
    if (!are_chosen) std::ranges::copy(free_columns(), std::back_inserter(features));
    return;
  }
  if (!are_chosen && takes_features && features.empty()) {
    choose_features();
  } else if (!are_chosen) {
    unused = free_columns();
  }
  for (const std::size_t column : features)
    lengths.push_back(table.is_numeric(column) ? 0 : table.vector_length(column));
}

/// In text, a list in a cell is a vector only if the table has no plain numbers, or under dataset.encode.
void VertexColumns::choose_features() {
  const std::vector<std::size_t> free = free_columns();
  const auto is_numeric = [&](std::size_t column) { return table_->is_numeric(column); };
  const bool takes_vectors = table_->is_typed() || std::ranges::none_of(free, is_numeric);
  for (const std::size_t column : free) {
    table_->require_readable(column);
    (is_numeric(column) || (takes_vectors && table_->vector_length(column) > 0) ? features : texts).push_back(column);
  }
}

std::size_t VertexColumns::take(std::size_t column) {
  if (taken_[column])
    throw InputError({table_->path()}, fmt::format("{} has two uses; name it under one key of {}",
                                                   table_->column_text(column), given_.section));
  table_->require_readable(column);
  taken_[column] = true;
  return column;
}

std::optional<std::size_t> VertexColumns::find_free(const Names& names) const {
  const auto found = table_->find(names);
  return found && !taken_[*found] ? found : std::nullopt;
}

std::vector<std::size_t> VertexColumns::free_columns() const {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < taken_.size(); ++column) {
    if (!taken_[column]) columns.push_back(column);
  }
  return columns;
}

void VertexColumns::find_id(bool is_first_by_default) {
  const auto header = table_->header();
  if (given_.id == "none") return;
  id = given_.id.empty() ? find_free(id_names()) : table_->require(given_.id, given_.key("id"));
  if (!id && table_->is_index(0) && !table_->is_row_index(0)) id = 0;
  if (!id && !header.empty()) {
    const std::vector<std::size_t> free = free_columns();
    const auto like_an_id =
        std::ranges::find_if(free, [&](std::size_t column) { return lower_case(header[column]).ends_with("id"); });
    const bool has_row_index = table_->is_row_index(0);
    if (like_an_id == free.end() && !has_row_index && (table_->counts_rows() || given_.may_count_rows)) return;
    if (has_row_index ? like_an_id != free.end() : !is_first_by_default) {
      throw InputError(
          {table_->path()},
          fmt::format(
              "no column is named id (the header has {}); name one, as in {} or set it to none if the edges "
              "count the rows from 0",
              quote_some(header),
              override_text(given_.key("id"), {table_->column_key(like_an_id == free.end() ? 0 : *like_an_id)})));
    }
  }
  id = key.emplace_back(take(id.value_or(0)));
  for (const std::string& name : given_.more_ids) key.push_back(take(table_->require(name, "the id")));
}

void VertexColumns::find_split(Requires required) {
  if (required == Requires::features && !table_->resolve(given_.split) && given_.split != "none") given_.split.clear();
  if (given_.split == "none") return;
  split = given_.split.empty() ? find_free({"split"}) : table_->require(given_.split, given_.key("split"));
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

void VertexColumns::find_masks() {
  for (const Split kind : kSplits) {
    if (const auto column = find_free(kind == kValidation ? Names{"val_mask", "valid_mask", "validation_mask"}
                                                          : Names{kMaskNames[kind]}))
      masks.emplace_back(take(*column), kind);
  }
}

/// Those that the user has named, or else those that the weights were trained on.
void VertexColumns::find_named_features(const ReadRequest& request, bool takes_features) {
  if (!request.trained.encodings.empty()) {
    // Without the labels' column, those after it have other numbers.
    if (const auto free = free_columns(); are_encoded && table_->header().empty() &&
                                          free.size() == request.trained.encodings.size() &&
                                          request.required == Requires::features) {
      for (const std::size_t column : free) features.push_back(take(column));
      return;
    }
    for (const ColumnEncoding& encoding : request.trained.encodings) {
      const std::optional<std::size_t> column = table_->resolve(encoding.column);
      if (are_encoded && column && encoding.kind != Encoding::ignore) features.push_back(take(*column));
    }
    return;
  }

  const Names& trained = request.trained.feature_names;
  const bool matches_by_name = !table_->header().empty() && !trained.empty();
  const bool means_the_trained = matches_by_name && !given_.features.empty() &&
                                 (request.options.inherited.contains("dataset.columns.features") ||
                                  std::ranges::is_permutation(given_.features, trained, {}, lower_case, lower_case));
  if (means_the_trained || (matches_by_name && given_.features.empty() && takes_features)) {
    for (const std::string& name : trained) {
      // The features of a column of vectors are named column[0], column[1] and so on.
      const bool is_of_vector = name.ends_with(']') && !table_->resolve(name);
      if (is_of_vector && !name.ends_with("[0]")) continue;
      features.push_back(take(table_->require(is_of_vector ? name.substr(0, name.rfind('[')) : name,
                                              "the weights, which were trained on it")));
    }
    return;
  }
  for (const std::string& name : given_.features)
    features.push_back(take(table_->require(name, given_.key("features"))));
}

void VertexColumns::find_labels(const ReadRequest& request) {
  const Requires required = request.required;
  const std::int64_t trained_features = request.trained.features;
  if (given_.label == Names{"none"}) return;
  // A graph to predict on need not have the labels that training had, and their column's number may then be a
  // feature's.
  const auto is_absent = [&](const std::string& name) {
    const std::optional<std::size_t> column = table_->resolve(name);
    if (!column && request.asks_for_links()) return true;  // it may be a column of the edges
    if (required != Requires::features) return false;
    if ((!table_->header().empty() || !features.empty()) && (!column || taken_[*column])) return true;
    return parse_integer(name) && features.empty() && std::ssize(free_columns()) == trained_features;
  };

  for (const std::string& name : given_.label) {
    if (!is_absent(name)) labels.push_back(take(table_->require(name, given_.key("label"))));
  }
  if (!given_.label.empty()) return;
  std::optional<std::size_t> column = find_free(label_names());
  std::vector<std::size_t> free = free_columns();
  const std::filesystem::path name = bare_name(table_->path());
  const bool comes_last =
      name.extension() == ".content" || name.extension() == ".labeltable" || name.stem().string().ends_with("target");
  if (!column && comes_last && !free.empty()) column = free.back();
  // Encoded columns are matched by their numbers, and give other features than those.
  const bool are_all_features = std::ssize(free) == trained_features && request.trained.encodings.empty();
  if (!column && table_->header().empty() && !are_all_features && !request.asks_for_links()) {
    std::erase_if(free, [&](std::size_t other) { return table_->is_numeric(other); });
    if (free.size() == 1) column = free.front();
    if (!column && required != Requires::topology &&
        (!free.empty() || request.trained.encodings.empty() || required == Requires::labels)) {
      throw InputError({table_->path()},
                       "without a header it is not clear which column holds the labels; give its number with "
                       "dataset.columns.label (-1 is the last), or none");
    }
  }
  if (column) labels.push_back(take(*column));
}

}  // namespace graft
