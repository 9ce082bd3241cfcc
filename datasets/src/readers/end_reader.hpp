#pragma once

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/edges/edge_rows.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

/// Turns the ids in a table of edges into vertices, and finds out why where it cannot.
class EndReader {
 public:
  /// With `separates`, a source and a target are different vertices even if they have the same id.
  EndReader(VertexIds& ids, bool separates) : ids_(&ids), adds_(ids.size() == 0), separates_(separates) {}

  /// `side` is 0 for a source and 1 for a target. An id that the table of vertices lacks gives kUnknownVertex.
  Index read(std::string_view cell, int side, const auto& file) {
    const std::string_view id = separates_ ? with_side_.assign(kSidePrefixes.at(side)).append(cell) : cell;
    const Index vertex = adds_ ? ids_->add(id) : ids_->find(id).value_or(kUnknownVertex);
    if (vertex == kUnknownVertex && !first_unknown_) first_unknown_ = {file.where(), std::string(id)};
    if (!adds_ && named_.size() < (vertex == kUnknownVertex ? 2 : 1) * kSampledIds) named_.emplace(id);
    if (vertex == kUnknownVertex) return vertex;
    sides_.resize(ids_->size());
    sides_[vertex] |= 1U << side;
    return vertex;
  }

  bool adds_vertices() const { return adds_; }
  /// Whether the cell says that the row has no such end.
  bool is_missing(Table& table, std::size_t column) const {
    return has_no_key(table, {&column, 1}, adds_ ? nullptr : ids_);
  }

  /// For pairs that are not the graph's edges.
  void refuse_unknown() const {
    if (!first_unknown_) return;
    throw InputError(first_unknown_->first,
                     fmt::format("the graph has no vertex {}; remove the row, or set dataset.drop_unknown=true to skip "
                                 "such pairs",
                                 quote(first_unknown_->second)));
  }

  /// The first id that is both a source and a target.
  std::optional<std::string> id_on_both_sides() const {
    const auto found = std::ranges::find(sides_, 3);
    return found == sides_.end() ? std::nullopt : std::optional(ids_->name(static_cast<Index>(found - sides_.begin())));
  }

  /// Refuses edges to unknown vertices unless they may be dropped, and `keeps_an_edge`.
  void check_unknown(const std::filesystem::path& nodes, const DatasetOptions& options, bool keeps_an_edge) const {
    if (!first_unknown_) return;
    const auto& [where, id] = *first_unknown_;
    const std::string cause = likely_cause(nodes, options);
    const std::string fault =
        fmt::format("the edge names the vertex {}, which is not in the table of vertices", quote(id));
    if (options.drop_unknown && keeps_an_edge) {
      if (!cause.empty()) spdlog::warn("{}:{}: {}; {}", where.file.string(), where.line, fault, cause);
      return;
    }
    if (!cause.empty()) throw InputError(where, fault + "; " + cause);
    throw InputError(where, fmt::format("{} (ids are text: 007 is not 7); {}", fault,
                                        keeps_an_edge ? std::string("add it, or ") + kDropRemedy
                                                      : "no edge has both its ends there, so give both files the same "
                                                        "ids, or name their columns under dataset.columns"));
  }

 private:
  static constexpr std::size_t kSampledIds = 1000;

  /// A reading under which nearly all ids would be known, with its remedy; or nothing.
  std::string likely_cause(const std::filesystem::path& nodes, const DatasetOptions& options) const {
    const std::size_t known =
        std::ranges::count_if(named_, [&](const std::string& id) { return ids_->find(id).has_value(); });
    if (separates_)
      return known > 0 ? "" : "with two sets of ids, that table must list them as source:ID and target:ID";
    if (nodes.empty()) return "";
    if (const std::string column = column_with_ids(nodes, options, named_, std::max(known, named_.size() * 9 / 10));
        !column.empty())
      return fmt::format("its column {} has the edges' ids, so set {}", quote(column),
                         override_text("dataset.columns.id", {column}));
    const auto all_count_from = [&](std::int64_t first) {
      return std::ranges::all_of(named_, [&](const std::string& id) {
        const std::int64_t row = parse_integer(id).value_or(-1);
        return row >= first && row < ids_->size() + first && id == std::to_string(row);
      });
    };
    if (ids_->counts_from_zero() && sides_.size() > 1 && sides_.front() == 0 && all_count_from(1))
      return "the edges seem to count from 1 and that table from 0, so number both alike";
    if (!ids_->counts_from_zero() && all_count_from(0))
      return "if the edges count its rows from 0, set dataset.columns.id=none";
    return "";
  }

  VertexIds* ids_;
  bool adds_;
  bool separates_;
  std::string with_side_;
  std::vector<std::uint8_t> sides_;  // by vertex: a bit for each side that it has been on
  std::set<std::string> named_;      // a sample of the ids, with room for unknown ones that come late
  std::optional<std::pair<Location, std::string>> first_unknown_;
};

}  // namespace graft
