#include "runtime/src/exchange/time/dated_step.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "core/src/graph/marks.hpp"

namespace graft {
namespace {

/// Appends planned rows to a DatedGather.
class Dater {
 public:
  Dater(const Step& step, std::span<const Index> rows, const ShardHistory& history)
      : step_(&step), history_(&history), input_ids_(pick(history.vertices, rows.first(step.inputs))) {}

  /// `target` is -1 for a row that only passes another on.
  void add_row(const Gather& planned, Index row, Index target, Index relation, DatedGather& dated) {
    dated.targets.push_back(target);
    if (step_->is_by_relation())
      dated.bundles.push_back(target < 0 ? -1 : history_->bundles_of(target, relation).first);
    add_terms(planned.local[row], input_ids_, target, relation, dated.terms.local, dated.local_edges);
    add_terms(planned.ghost[row], step_->exchange.ghosts, target, relation, dated.terms.ghost, dated.ghost_edges);
  }

 private:
  void add_terms(std::span<const Index> columns, std::span<const GlobalId> ids, Index target, Index relation,
                 Csr& terms, std::vector<Index>& edges) {
    const auto add = [&](Index column, Index edge) {
      terms.columns.push_back(column);
      edges.push_back(edge);
    };
    sources_.clear();
    for (const Index column : columns) {
      if (target < 0 || ids[column] == kPartialSum) {
        add(column, DatedGather::kNoEdge);
      } else if (step_->loops == SelfLoops::add && ids[column] == history_->vertices[target]) {
        add(column, DatedGather::kAddedLoop);
      } else {
        sources_.emplace_back(to_integer(ids[column]), column);
      }
    }
    if (!sources_.empty()) find_edges(target, relation);
    for (const auto& [time, edge, column] : sources_.empty() ? std::span(found_).first(0) : found_) add(column, edge);
    terms.end_row();
  }

  void find_edges(Index target, Index relation) {
    const EdgeHistory& edges = history_->in;
    const auto [first, end] = history_->bundles_of(target, relation);
    std::ranges::sort(sources_);
    found_.clear();
    for (std::int64_t edge = edges.sources.offsets[first]; edge < edges.sources.offsets[end]; ++edge) {
      const Index source = edges.sources.columns[edge];
      if (const auto term = std::ranges::lower_bound(sources_, std::pair(source, 0));
          term != sources_.end() && term->first == source)
        found_.emplace_back(edges.times[edge], edge, term->second);
    }
    if (end - first > 1) std::ranges::sort(found_);
  }

  const Step* step_;
  const ShardHistory* history_;
  std::vector<GlobalId> input_ids_;
  std::vector<std::pair<Index, Index>> sources_;         // of the row at hand, each with its column
  std::vector<std::tuple<double, Index, Index>> found_;  // the time, the edge and the column
};

}  // namespace

DatedStep::DatedStep(const Step& step, std::span<const Index> rows, const ShardHistory& history) {
  Dater dater(step, rows, history);
  for (Index target = 0; !step.is_by_relation() && target < step.targets; ++target)
    dater.add_row(step.block, target, rows[target], kAllRelations, block);
  for (Index relation = 0, bundle = 0; relation < step.bundles.rows(); ++relation) {
    for (const Index target : step.bundles[relation])
      dater.add_row(step.block, bundle++, rows[target], relation, block);
  }

  const Exchange& exchange = step.exchange;
  for (Index row = 0; const GlobalId target : exchange.summed_for) {
    dater.add_row(exchange.outgoing, row, target == kNoVertex ? -1 : history.row_of_summed(target),
                  exchange.summed_relations.empty() ? kAllRelations : exchange.summed_relations[row], outgoing);
    ++row;
  }
}

}  // namespace graft
