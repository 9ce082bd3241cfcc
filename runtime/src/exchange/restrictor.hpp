#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "core/src/graph/row_finder.hpp"
#include "runtime/src/exchange/mark_messages.hpp"
#include "runtime/src/exchange/restriction.hpp"
#include "runtime/src/exchange/split_step.hpp"

namespace graft {

/// A planned schedule as a Restrictor reads it. All of it must outlive that.
struct RestrictedPlan {
  std::span<const std::shared_ptr<PreparedStep>> steps;
  std::span<const GlobalId> ids;
  std::span<const std::uint8_t> owned;
  int complete_level = -1;  // as in its Workload
  std::set<int> steps_with_edge_features;
  const ShardHistory* history = nullptr;  // of a dated graph
  std::span<const Index> shard_rows;      // with that
};

/// Restricts one schedule, pass after pass. It is for one thread at a time, which may be another than that of the
/// passes. Making it and calling it are collective over the ranks that have work.
class Restrictor {
 public:
  Restrictor(RestrictedPlan plan, MarkMessages messages);

  Restriction operator()(PassScope scope);
  /// A block of a hop's targets, from `first` to below `end`. No other hop has edges, and the later ones have no
  /// targets.
  Restriction block_of(int hop, Index first, Index end);

 private:
  struct MarkedStep;

  const Step& step(int index) const { return plan_.steps[index]->step(); }
  Index rows_at(int level) const { return level < hops_ ? step(level).inputs : step(level - 1).targets; }
  std::vector<Index> find_summed_degrees(const Step& planned) const;

  /// At one moment, and without the lookup.
  Restriction restrict_to(std::span<const Index> targets, const PassScope& scope);
  Restriction restrict_to_moments(PassScope& scope);
  bool is_dated(int index) const { return plan_.history != nullptr && index < hops_; }
  /// What a row of a hop's block or of its outgoing rows adds up.
  SummedEdges sum_of(int index, bool is_outgoing, Index row, GlobalId target, Index relation, double moment) const;
  std::vector<SummedEdges> sums_of_block(int index, std::span<const Index> rows, std::span<const GlobalId> targets,
                                         double moment) const;
  void filter_rows(int index, bool is_outgoing, const StepFilter& filter, std::span<const Index> rows,
                   std::span<const SummedEdges> sums, FilteredRows& kept) const;
  Degrees find_degrees(int index, const MarkedStep& marked, std::span<const Index> inputs) const;

  /// Marks what the `targets` read, as far as the `inputs`.
  MarkedStep mark(int index, std::span<const Index> targets, const EdgeFilter& filter, Marks& inputs) const;
  void choose_block_rows(int index, std::span<const Index> targets, MarkedStep& marked) const;
  void mark_exchange(int index, const StepFilter& filter, MarkedStep& marked) const;
  /// Marks the owner's row of each vertex that a mean reads, since that is the one to count.
  void mark_owners(int level, const PassScope& scope, Marks& rows) const;
  /// Appends those of a level's `marked` rows that the later levels do not have.
  void add_level(int level, Marks marked, const PassScope& scope, std::vector<Index>& rows);
  /// `positions` has the new position of each of the `inputs`.
  void add_step(int index, MarkedStep marked, std::span<const Index> inputs, std::span<const Index> positions,
                Restriction& result) const;
  void add_lookup(Restriction& result) const;
  std::vector<Index> find_edges(int index, const MarkedStep& marked, const Step& restricted,
                                std::span<const Index> inputs) const;

  RestrictedPlan plan_;
  MarkMessages messages_;
  int hops_;
  std::vector<std::vector<Index>> summed_degrees_;  // by hop and outgoing row: that of its target, or 0
  std::optional<RowFinder> row_of_;                 // where there are means and other ranks
  std::map<int, EdgeRows> edge_rows_;               // of the steps that read the edges' features
  std::vector<DatedStep> dated_;                    // by hop, with a history
  std::vector<Index> positions_;                    // by planned row; valid for the marked ones
};

}  // namespace graft
