#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/src/config/toggle.hpp"
#include "core/src/io/memory_array.hpp"
#include "core/src/util/names.hpp"

namespace graft {

enum class LabelKind : std::uint8_t { multiclass, multilabel, regression, link };
constexpr auto names_of(LabelKind /*any*/) { return std::array{"multiclass", "multilabel", "regression", "link"}; }

enum class Separator : std::uint8_t { automatic, comma, tab, semicolon, bar, space, colons };
constexpr auto names_of(Separator /*any*/) {
  return std::array{"auto", "comma", "tab", "semicolon", "bar", "space", "colons"};
}

enum class DecimalMark : std::uint8_t { automatic, point, comma };
constexpr auto names_of(DecimalMark /*any*/) { return std::array{"auto", "point", "comma"}; }

/// Which of the tables have a header.
enum class Headers : std::uint8_t { automatic, all, none, edges, nodes };
constexpr auto names_of(Headers /*any*/) { return std::array{"auto", "all", "none", "edges", "nodes"}; }

enum class Comments : std::uint8_t { automatic, skip, none };
constexpr auto names_of(Comments /*any*/) { return std::array{"auto", "skip", "none"}; }

/// Which comes first in a date such as 03/04/2020.
enum class DateOrder : std::uint8_t { automatic, day_first, month_first };
constexpr auto names_of(DateOrder /*any*/) { return std::array{"auto", "day_first", "month_first"}; }

/// How a column's cells become features.
enum class Encoding : std::uint8_t {
  automatic,
  number,
  standard,
  log,
  category,
  categories,
  date,
  vector,
  text,
  ignore,
  indices
};
constexpr auto names_of(Encoding /*any*/) {
  return std::array{"auto", "number", "standard", "log",    "category", "categories",
                    "date", "vector", "text",     "ignore", "indices"};
}

enum class SplitMethod : std::uint8_t { stable, shuffled, stratified, by_id };
constexpr auto names_of(SplitMethod /*any*/) { return std::array{"stable", "shuffled", "stratified", "by_id"}; }

/// Whether edges get their reverses. Under `messages`, those carry messages and are no links to predict.
enum class Undirected : std::uint8_t { automatic, on, off, messages };
constexpr auto names_of(Undirected /*any*/) { return std::array{"auto", "true", "false", "messages"}; }

/// Whether Yes is yes, 7.0 is 7 and NULL is an empty cell, or each cell is taken letter for letter.
enum class Spelling : std::uint8_t { usual, exact };
constexpr auto names_of(Spelling /*any*/) { return std::array{"usual", "exact"}; }

/// Which vertex each row of a separate array of features belongs to.
enum class FeatureOrder : std::uint8_t { automatic, table, id };
constexpr auto names_of(FeatureOrder /*any*/) { return std::array{"auto", "table", "id"}; }

/// Which features are encoded: those of tables, those of arrays too, or none.
enum class EncodeScope : std::uint8_t { tables, all, none };
constexpr auto names_of(EncodeScope /*any*/) { return std::array{"tables", "auto", "none"}; }

enum class MergeWeights : std::uint8_t { none, sum, max };
constexpr auto names_of(MergeWeights /*any*/) { return std::array{"none", "sum", "max"}; }

/// Columns by name, or by number from 1 (or from -1 at the end). Empty: the usual names.
struct ColumnOptions {
  std::string id;
  std::vector<std::string> label;
  std::string split;
  std::vector<std::string> features;
  std::vector<std::string> ignore;
  std::string source;
  std::string target;
  std::string weight;
  std::string time;
  std::string relation;
  std::vector<std::string> more_ids;        // the other columns of a key that has several; no key of its own sets them
  bool may_count_rows = false;              // nothing refers to the table's rows, so it needs no id; likewise
  std::string section = "dataset.columns";  // of the keys that the user has set these with

  std::string key(const std::string& name) const { return section + "." + name; }
};

struct TextOptions {
  Separator separator = Separator::automatic;
  DecimalMark decimal = DecimalMark::automatic;
  Headers headers = Headers::automatic;
  Comments comments = Comments::automatic;
  DateOrder dates = DateOrder::automatic;
  Toggle lists = Toggle::automatic;
  Spelling spelling = Spelling::usual;
};

struct EncodeOptions {
  EncodeScope scope = EncodeScope::tables;
  std::map<std::string, Encoding> kinds;  // by column; the others are automatic
};

struct RelationEnd {
  std::string type;
  std::vector<std::string> columns;  // of its key; without any, those of the type's id
};

/// What dates a table's rows: one of its columns, or the vertex that a foreign key names.
struct TimeOptions {
  std::string column;  // `none` says that they are undated
  RelationEnd key;

  bool is_open() const { return column.empty() && key.type.empty(); }
  bool dates_rows() const { return !is_open() && column != "none"; }
};

/// One entry of dataset.vertices. Its file, as a relation's, is relative to dataset.path.
struct VertexTypeOptions {
  std::string file;  // without one, the vertices are those that the relations name
  std::vector<std::string> id;
  std::vector<std::string> label;
  std::string split;
  std::vector<std::string> features;
  std::vector<std::string> ignore;
  std::map<std::string, Encoding> encode;
  TimeOptions time;
};

/// One entry of dataset.relations.
struct RelationOptions {
  std::string file;  // without one, the table of the source's type
  RelationEnd source;
  RelationEnd target;
  TimeOptions time;
  std::string split;
};

/// dataset.labels: a table whose rows are labels of vertices or of pairs. In a graph without types, each end is only a
/// column.
struct LabelOptions {
  std::string file;
  RelationEnd vertex;
  RelationEnd source;
  RelationEnd target;
  std::vector<std::string> label;
  std::string split;
  TimeOptions time;

  bool are_of_pairs() const { return !source.type.empty() || !target.type.empty(); }
};

struct SplitOptions {
  std::string pick;    // among those that the files have
  double train = 0.6;  // the rest is for drawing one
  double val = 0.2;
  std::int64_t seed = 0;
  SplitMethod method = SplitMethod::stable;
  bool isolate = false;
  std::string val_from;  // times, as a table would have them; where one is empty, the shares tell
  std::string test_from;

  bool operator==(const SplitOptions&) const = default;
};

/// An undirected graph of communities and hubs. A vertex's class is its community. Its own features are too noisy to
/// tell the class well, so a model has to use the edges.
struct GeneratorOptions {
  static constexpr std::int64_t kMostVertices = 100'000'000;
  static constexpr std::int64_t kMost = 10'000;  // of each other count

  std::int64_t vertices = 0;  // 0: the dataset is not generated
  std::int64_t degree = 12;
  std::int64_t features = 64;
  std::int64_t classes = 8;
  std::int64_t seed = 0;
};

struct DatasetOptions {
  std::filesystem::path path;
  Undirected undirected = Undirected::automatic;
  bool normalize_features = false;
  std::filesystem::path edges;
  std::filesystem::path nodes;
  std::filesystem::path features;
  std::optional<LabelKind> task;  // none: the labels tell
  bool edge_weights = true;
  bool edge_features = true;
  MergeWeights merge_weights = MergeWeights::none;
  Toggle scale_targets = Toggle::automatic;
  FeatureOrder feature_order = FeatureOrder::automatic;
  bool drop_unknown = false;
  Toggle bipartite = Toggle::automatic;
  std::vector<std::string> unlabelled;
  ColumnOptions columns;
  EncodeOptions encode;
  TextOptions text;
  SplitOptions split;
  GeneratorOptions generate;
  std::array<std::filesystem::path, 3> split_edges;  // of a link task, by Split
  std::array<std::filesystem::path, 3> split_negatives;
  std::array<std::filesystem::path, 3> split_labels;  // of a graph of triples
  std::map<std::string, VertexTypeOptions> vertices;
  std::map<std::string, RelationOptions> relations;
  LabelOptions labels;
  std::optional<double> time_step;  // none: the labels' times tell
  std::vector<std::string> link_relations;
  /// The keys whose values the weights brought. They describe the files that were trained on, so they give way where
  /// the files at hand are laid out differently.
  std::set<std::string> inherited;
  /// The plain form in the caller's memory, in place of files. No key names it, and only rank 0 has it.
  MemoryArrays arrays;
};

/// By Split: the names of the keys, and of the plain form's arrays, that give a link task its pairs.
inline constexpr std::array kEdgesNames{"train_edges", "val_edges", "test_edges"};
inline constexpr std::array kNegativesNames{"train_negatives", "val_negatives", "test_negatives"};

inline constexpr std::array kLabelsNames{"train_labels", "val_labels", "test_labels"};

/// What to call the dataset.
inline std::filesystem::path dataset_path(const DatasetOptions& options) {
  if (!options.arrays.empty()) return "data";
  if (options.generate.vertices > 0) return "generated";
  if (!options.path.empty()) return options.path;
  return options.edges.empty() ? options.split_edges.front() : options.edges;
}

}  // namespace graft
