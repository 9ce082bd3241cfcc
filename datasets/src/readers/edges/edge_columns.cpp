#include "datasets/src/readers/edges/edge_columns.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {
namespace {

using Words = std::set<std::string_view>;

/// A wider table is not searched for its ends, which takes time for each pair of columns.
constexpr std::size_t kMostColumnsSearched = 100;

/// The usual names, side by side.
std::vector<std::string> source_names() {
  return {"source", "src", "from", "source_id", "id_1", "node_1", "node1", "fromnodeid"};
}
std::vector<std::string> target_names() {
  return {"target", "dst", "to", "target_id", "id_2", "node_2", "node2", "tonodeid", "destination"};
}
std::vector<std::string> weight_names() { return {"weight", "weights", "edge_weight"}; }

/// Two names are of an edge's ends if they differ only in such a pair of words, as from_address and to_address do.
struct EndWords {
  enum Strength : std::uint8_t {
    kCounting,  // they also number other columns, and may be vertices
    kLoose,     // they also bound other things, such as times
    kClear,
  };

  std::string_view source;
  std::string_view target;
  Strength strength = kClear;
};

constexpr std::array<EndWords, 21> kEndWords{{{"source", "target"},
                                              {"source", "destination"},
                                              {"source", "dest"},
                                              {"src", "dst"},
                                              {"src", "dest"},
                                              {"src", "tgt"},
                                              {"from", "to"},
                                              {"origin", "destination"},
                                              {"origin", "dest"},
                                              {"orig", "dest"},
                                              {"sender", "receiver"},
                                              {"sender", "recipient"},
                                              {"start", "end", EndWords::kLoose},
                                              {"head", "tail", EndWords::kLoose},
                                              {"subject", "object", EndWords::kLoose},
                                              {"out", "in", EndWords::kLoose},
                                              {"left", "right", EndWords::kLoose},
                                              {"1", "2", EndWords::kCounting},
                                              {"a", "b", EndWords::kCounting},
                                              {"u", "v", EndWords::kCounting},
                                              {"i", "j", EndWords::kCounting}}};

/// A name's letters and digits in lower case, without the id space that Neo4j puts behind it in brackets.
std::string letters_of(const std::string& name) {
  std::string letters = lower_case(name.substr(0, name.find('(')));
  std::erase_if(letters, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return letters;
}

std::string id_space_of(const std::string& name) {
  const std::size_t open = name.find('(');
  return open != std::string::npos && name.find(':') < open ? name.substr(open) : "";
}

bool means_a_vertex(std::string_view word) {
  static const Words words{"node", "vertex", "v", "key", "index", "idx", "name", "entity"};
  return words.contains(word) || (word.ends_with("id") && word != "valid");
}

bool means_a_time(std::string_view word) {
  static const Words words{"ts", "at", "valid", "year", "month", "day", "hour", "step"};
  return words.contains(word) || word.find("date") != std::string::npos || word.find("time") != std::string::npos;
}

/// Whether a name is of the edge itself, or of something about it.
bool describes_the_edge(const std::string& name) {
  static const Words words{"edgeid", "eid",      "edge",      "relid",       "relationshipid", "linkid",
                           "key",    "index",    "row",       "hash",        "type",           "label",
                           "role",   "relation", "predicate", "interaction", "weight",         "rating",
                           "amount", "value",    "score",     "count"};
  const std::string letters = letters_of(name);
  return words.contains(letters) || means_a_time(letters);
}

bool means_a_kind(std::string_view word) {
  static const Words words{"type", "kind", "label", "class", "category"};
  return words.contains(word);
}

/// Whether a word is of something that each end of an edge has, as in src_bytes and dst_bytes.
bool describes_an_end(std::string_view word) {
  static const Words words{"bytes",  "packets", "pkts",  "port", "count", "size", "amount", "balance",
                           "degree", "weight",  "score", "age",  "lat",   "lon",  "x",      "y"};
  return words.contains(word) || means_a_kind(word);
}

struct NamedEnds {
  std::size_t source = 0;
  std::size_t target = 0;
  EndWords::Strength strength = EndWords::kClear;
  std::string rest;  // what both names have

  bool is_beyond_doubt() const { return rest.empty() ? strength == EndWords::kClear : means_a_vertex(rest); }
};

std::vector<NamedEnds> ends_named_in(std::span<const std::string> header) {
  std::vector<NamedEnds> found;
  if (header.size() > kMostColumnsSearched) return found;
  std::vector<std::string> names(header.size());
  std::ranges::transform(header, names.begin(), letters_of);
  for (std::size_t source = 0; source < names.size(); ++source) {
    const std::string& name = names[source];
    for (const EndWords& words : kEndWords) {
      const bool leads = name.starts_with(words.source);
      if (!leads && !name.ends_with(words.source)) continue;
      const std::string rest = name.substr(leads ? words.source.size() : 0, name.size() - words.source.size());
      const auto other =
          std::ranges::find(names, leads ? std::string(words.target) + rest : rest + std::string(words.target));
      if (other == names.end() || means_a_time(rest)) continue;
      found.push_back({source, static_cast<std::size_t>(other - names.begin()), words.strength, rest});
      break;
    }
  }
  return found;
}

std::set<std::string_view> sample_of(const Table& table, std::size_t column) {
  std::set<std::string_view> values;
  for (const Table::Row& row : table.sample()) {
    if (column < row.cells.size()) values.insert(row.cells[column]);
  }
  return values;
}

/// The part of two columns' values that both have.
double overlap_of(const Table& table, std::size_t one, std::size_t other) {
  const std::set<std::string_view> first = sample_of(table, one);
  const std::set<std::string_view> second = sample_of(table, other);
  const auto shared = std::ranges::count_if(first, [&](std::string_view value) { return second.contains(value); });
  return static_cast<double>(shared) / static_cast<double>(std::max({first.size(), second.size(), std::size_t{1}}));
}

/// Whether a column is an id with no value twice, and is not the first end of the edges of a tree.
bool numbers_the_edges(const Table& table, std::size_t column) {
  static const Words events{"tx",     "txn",  "transaction", "transfer", "payment", "order",       "purchase", "event",
                            "record", "call", "message",     "trip",     "flight",  "interaction", "review",   "match"};
  constexpr double kSameKind = 1.0 / 3;
  if (column >= table.header().size()) return false;
  const std::string name = letters_of(table.header()[column]);
  if (!name.ends_with("id") || sample_of(table, column).size() < table.sample().size()) return false;
  if (events.contains(std::string_view(name).substr(0, name.size() - 2))) return true;
  const double next_two = overlap_of(table, column + 1, column + 2);
  const double first_two = overlap_of(table, column, column + 1);
  return name == "id" ? next_two > 0 || first_two == 0 : next_two >= kSameKind && next_two > first_two;
}

/// Whether three columns of words read as head, relation and tail: the outer ones share names, and the middle one none.
bool holds_triples(const Table& table, std::size_t first) {
  return !table.is_numeric(first + 1) && overlap_of(table, first, first + 2) > 0 &&
         overlap_of(table, first, first + 1) == 0 && overlap_of(table, first + 1, first + 2) == 0;
}

[[noreturn]] void refuse_ends(const Table& table, std::size_t source, std::size_t target) {
  throw InputError({table.path(), table.sample().front().line},
                   fmt::format("it is not clear which columns of {} hold an edge's ends; name both, as in {} {}",
                               quote_some(table.header().empty() ? table.sample().front().cells : table.header()),
                               override_text("dataset.columns.source", {table.column_key(source)}),
                               override_text("dataset.columns.target", {table.column_key(target)})));
}

/// For a table without the usual names, whose columns after the row index start at `first`.
std::pair<std::size_t, std::size_t> infer_ends(const Table& table, std::size_t first) {
  const std::span<const std::string> header = table.header();
  const auto is_no_end = [&](std::size_t column) {
    return column < header.size() && (describes_the_edge(header[column]) || numbers_the_edges(table, column));
  };
  std::vector<NamedEnds> named = ends_named_in(header);
  for (const NamedEnds& ends : named) {
    const bool come_first =
        std::min(ends.source, ends.target) == first && std::max(ends.source, ends.target) == first + 1;
    if (come_first && ends.strength != EndWords::kCounting) return {ends.source, ends.target};
    if (come_first) return {first, first + 1};
  }
  if (table.width() <= first + 2) return {first, first + 1};

  const bool first_two_will_do = !is_no_end(first) && !is_no_end(first + 1);
  std::erase_if(named, [&](const NamedEnds& ends) {
    if (describes_an_end(ends.rest)) return true;
    return first_two_will_do && ends.strength != EndWords::kClear && !ends.is_beyond_doubt() && ends.source != first;
  });
  if (std::ranges::count_if(named, &NamedEnds::is_beyond_doubt) == 1)
    std::erase_if(named, [](const NamedEnds& ends) { return !ends.is_beyond_doubt(); });
  if (named.size() == 1 && (named.front().is_beyond_doubt() || !first_two_will_do))
    return {named.front().source, named.front().target};
  if (!named.empty()) refuse_ends(table, named.front().source, named.front().target);

  if (first_two_will_do && holds_triples(table, first)) {
    if (table.width() == first + 3) return {first, first + 2};
    refuse_ends(table, first, first + 2);
  }
  if (first_two_will_do) return {first, first + 1};
  std::vector<std::size_t> others;
  for (std::size_t column = first; column < table.width(); ++column) {
    if (!is_no_end(column)) others.push_back(column);
  }
  if (others.size() < 2) return {first, first + 1};
  refuse_ends(table, others[0], others[1]);
}

/// Whether two names are of different kinds of things, and not of two roles that one kind has.
bool name_two_kinds(const std::string& source, const std::string& target) {
  static const Words roles{"follow", "friend", "citing", "cited",  "parent", "child",  "payer",    "payee",  "caller",
                           "callee", "winner", "loser",  "neighb", "other",  "second", "employee", "manager"};
  std::array stems{letters_of(source), letters_of(target)};
  for (std::string& stem : stems) {
    if (stem.ends_with("id")) stem.resize(stem.size() - 2);
    const auto is_a_side = [&](const EndWords& words) { return stem == words.source || stem == words.target; };
    if (stem.size() < 3 || means_a_vertex(stem) || std::ranges::any_of(kEndWords, is_a_side) ||
        std::ranges::any_of(roles, [&](std::string_view role) { return stem.starts_with(role); }))
      return false;
  }

  constexpr std::size_t kSharedLetters = 4;
  return ends_named_in(std::array{source, target}).empty() &&
         stems[0].substr(0, kSharedLetters) != stems[1].substr(0, kSharedLetters) && !stems[0].ends_with(stems[1]) &&
         !stems[1].ends_with(stems[0]);
}

EdgeColumns::IdSets id_sets_of(const std::string& source, const std::string& target) {
  if (id_space_of(source) != id_space_of(target)) return EdgeColumns::kTwo;
  return name_two_kinds(source, target) ? EdgeColumns::kMaybeTwo : EdgeColumns::kOne;
}

/// Whether columns such as source_type and target_type give an edge's ends different kinds.
bool types_the_ends_apart(const Table& table) {
  return std::ranges::any_of(ends_named_in(table.header()), [&](const NamedEnds& ends) {
    return means_a_kind(ends.rest) && overlap_of(table, ends.source, ends.target) == 0;
  });
}

/// The columns whose usual names belong together: beside from and to, a column named source holds something else.
std::pair<std::optional<std::size_t>, std::optional<std::size_t>> find_usual_ends(const Table& table) {
  const std::vector<std::string> sources = source_names();
  const std::vector<std::string> targets = target_names();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const std::pair ends(table.find({&sources[i], 1}), table.find({&targets[i], 1}));
    if (ends.first && ends.second) return ends;
  }
  const std::pair ends(table.find(sources), table.find(targets));
  const bool is_half = ends.first.has_value() != ends.second.has_value();
  return is_half && names_two_ends(table.header()) ? decltype(ends)() : ends;
}

std::vector<std::string> relation_names() { return {"relation", "predicate", "edge_type"}; }

bool abbreviates_a_triple(std::span<const std::string> cells) {
  std::string letters;
  for (const std::string& cell : cells.first(std::min<std::size_t>(4, cells.size()))) letters += lower_case(cell) + ",";
  return letters == "s,p,o," || letters == "h,r,t,";
}

/// OpenKE's train2id.txt and HGB's link.dat have no header, and the relation after both ends.
bool has_relation_third(const Table& table) {
  const std::string name = bare_name(table.path());
  return table.header().empty() &&
         ((name.ends_with("2id.txt") && table.width() == 3) || (name == "link.dat" && table.width() == 4));
}

std::optional<std::size_t> find_guessed_relation(const Table& table, const ColumnOptions& given) {
  const auto found = table.find(
      std::vector<std::string>{"type", "rel", "rel_type", "relation_type", "relationship", "etype", ":type"});
  if (!found || std::ranges::count(given.ignore, lower_case(table.header()[*found]), lower_case) > 0) return {};
  const auto is_a_name = [](std::string_view cell) {
    return !cell.empty() && (parse_integer(cell) || !parse_cell(cell));
  };
  return std::ranges::all_of(sample_of(table, *found), is_a_name) ? found : std::nullopt;
}

void find_relation(const Table& table, const ColumnOptions& given, EdgeColumns& columns) {
  if (given.relation == "none") return;
  const std::size_t middle = columns.source + 1;

  if (!given.relation.empty()) {
    columns.relation = table.require(given.relation, "dataset.columns.relation");
  } else if (const auto named = table.find(relation_names())) {
    if (std::ranges::count(given.ignore, lower_case(table.header()[*named]), lower_case) == 0) columns.relation = named;
  } else if (abbreviates_a_triple(table.header()) ||
             (given.source.empty() && columns.target == middle + 1 && table.width() == middle + 2 &&
              holds_triples(table, columns.source))) {
    columns.relation = middle;
  } else if (has_relation_third(table)) {
    columns.relation = 2;
  } else {
    columns.relation = find_guessed_relation(table, given);
    columns.relation_is_guessed = columns.relation.has_value();
  }
  if (columns.relation == columns.source || columns.relation == columns.target) columns.relation.reset();
  if (columns.relation) table.require_readable(*columns.relation);
}

/// Without the usual names, the ends are among the columns that are not the relation's.
std::pair<std::size_t, std::size_t> find_unusual_ends(const Table& table, const ColumnOptions& given,
                                                      std::size_t first) {
  const std::optional<std::size_t> relation = abbreviates_a_triple(table.header()) ? 1 : table.resolve(given.relation);
  if (table.width() == first + 3 && relation == first) return {first + 1, first + 2};
  if (table.width() == first + 3 && relation == first + 1) return {first, first + 2};
  return infer_ends(table, first);
}

}  // namespace

Table::Format edge_format(const DatasetOptions& options) {
  std::vector<std::string> names = source_names();
  std::ranges::copy(target_names(), std::back_inserter(names));
  names.insert(names.end(), {"weight", options.columns.source, options.columns.target, options.columns.weight,
                             options.columns.time, options.columns.relation});
  Table::Format format = Table::format_for(Headers::edges, options, std::move(names));
  format.is_header = [](std::span<const std::string> cells) {
    if (abbreviates_a_triple(cells)) return true;
    const bool names_a_relation = std::ranges::any_of(
        cells, [](const std::string& cell) { return std::ranges::count(relation_names(), lower_case(cell)) > 0; });
    return std::ranges::any_of(ends_named_in(cells), [&](const NamedEnds& ends) {
      return ends.strength != EndWords::kCounting &&
             (ends.is_beyond_doubt() || (names_a_relation && ends.rest.empty()));
    });
  };
  return format;
}

bool names_user_and_item(std::span<const std::string> cells) {
  static const Words kinds{"user", "item", "customer", "product", "movie", "artist", "song", "track", "book", "shop"};
  const auto names_a_kind = [](const std::string& cell) {
    const std::string lower = lower_case(cell);
    return kinds.contains(lower) || lower.ends_with("_id") ||
           (lower.ends_with("id") && kinds.contains(std::string_view(lower).substr(0, lower.size() - 2)));
  };
  return cells.size() >= 2 && names_a_kind(cells[0]) && names_a_kind(cells[1]);
}

bool names_two_ends(std::span<const std::string> cells) {
  return std::ranges::any_of(ends_named_in(cells), &NamedEnds::is_beyond_doubt);
}

EdgeColumns find_edge_columns(const Table& table, const DatasetOptions& options) {
  const ColumnOptions given = columns_for(table, options);
  std::optional<std::size_t> source;
  std::optional<std::size_t> target;
  if (given.source.empty() || given.target.empty()) std::tie(source, target) = find_usual_ends(table);
  if (!given.source.empty()) source = table.require(given.source, "dataset.columns.source");
  if (!given.target.empty()) target = table.require(given.target, "dataset.columns.target");
  std::size_t first = 0;
  while (table.is_row_index(first)) ++first;
  const bool has_usual_ends = source && target && given.source.empty() && given.target.empty();
  if (!source && !target) std::tie(source, target) = find_unusual_ends(table, given, first);

  EdgeColumns columns{.source = source.value_or(target == first ? first + 1 : first),
                      .target = target.value_or(source == first + 1 ? first : first + 1)};
  columns.has_usual_ends = has_usual_ends;
  if (options.edge_weights)
    columns.weight =
        given.weight.empty() ? table.find(weight_names()) : table.require(given.weight, "dataset.columns.weight");
  if (options.edge_weights && !columns.weight && has_relation_third(table) && table.width() == 4) columns.weight = 3;
  const bool half_named = source.has_value() != target.has_value() && table.width() > first + (columns.weight ? 3 : 2);
  if (half_named || std::max(columns.source, columns.target) >= table.width() || columns.source == columns.target ||
      columns.weight == columns.source || columns.weight == columns.target) {
    throw InputError(
        {table.path(), table.sample().front().line},
        fmt::format("the row is {}; an edge needs a source and a target in two columns, which dataset.columns.source, "
                    "dataset.columns.target and dataset.text.separator can name",
                    quote_some(table.sample().front().cells)));
  }

  find_relation(table, given, columns);
  const std::span<const std::string> header = table.header();
  if (!header.empty()) columns.id_sets = id_sets_of(header[columns.source], header[columns.target]);
  if (table.has_colons()) columns.id_sets = EdgeColumns::kMaybeTwo;
  if (columns.id_sets == EdgeColumns::kOne && types_the_ends_apart(table)) columns.id_sets = EdgeColumns::kMaybeTwo;
  const auto is_left_on_purpose = [&](std::size_t column) {
    if (header.empty()) return std::ranges::count(given.ignore, table.column_key(column)) > 0;
    const std::string name = lower_case(header[column]);
    return std::ranges::count(given.ignore, name, lower_case) > 0 || std::ranges::count(weight_names(), name) > 0 ||
           name == lower_case(given.weight);
  };

  for (std::size_t column = first; column < table.width(); ++column) {
    if (column != columns.source && column != columns.target && column != columns.weight &&
        column != columns.relation && !is_left_on_purpose(column))
      columns.unused.push_back(column);
  }
  return columns;
}

}  // namespace graft
