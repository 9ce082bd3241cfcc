#include "runtime/src/exchange/restriction.hpp"

#include <algorithm>
#include <numeric>

namespace graft {
namespace {

/// A row of one of the parts.
struct PartRow {
  Index part = 0;
  Index row = 0;
};

/// Where the rows of one kind come from, and where those of each part go.
struct Arrangement {
  explicit Arrangement(std::size_t parts) : positions(parts) {}

  void add(Index part, Index first, Index end) {
    positions[part].resize(std::max(count_of(positions[part]), end));
    std::iota(positions[part].begin() + first, positions[part].begin() + end, count_of(origins));
    for (Index row = first; row < end; ++row) origins.push_back({part, row});
  }

  std::vector<PartRow> origins;
  std::vector<std::vector<Index>> positions;
};

/// `of_part` gives a part's values, which are empty in all parts or in none that has rows.
auto gather(std::span<const PartRow> origins, const auto& of_part) {
  std::remove_cvref_t<decltype(of_part(0))> all;
  if (origins.empty() || of_part(origins.front().part).empty()) return all;
  all.reserve(origins.size());
  for (const auto [part, row] : origins) all.push_back(of_part(part)[row]);
  return all;
}

/// Without an arrangement of the `columns`, those keep their numbers.
Csr gather_rows(std::span<const PartRow> origins, const Arrangement* columns, const auto& of_part) {
  Csr all;
  all.offsets.reserve(origins.size() + 1);
  for (const auto [part, row] : origins) {
    const Csr& own = of_part(part);
    for (std::int64_t entry = own.offsets[row]; entry < own.offsets[row + 1]; ++entry) {
      all.columns.push_back(columns == nullptr ? own.columns[entry] : columns->positions[part][own.columns[entry]]);
      if (!own.weights.empty()) all.weights.push_back(own.weights[entry]);
    }
    all.end_row();
  }
  return all;
}

Gather gather_terms(std::span<const PartRow> origins, const Arrangement* inputs, const Arrangement* ghosts,
                    const auto& of_part) {
  return {gather_rows(origins, inputs, [&](Index part) -> auto& { return of_part(part).local; }),
          gather_rows(origins, ghosts, [&](Index part) -> auto& { return of_part(part).ghost; })};
}

/// Joins one step of all parts.
class StepJoiner {
 public:
  StepJoiner(const std::vector<Restriction>& parts, int index, const Arrangement& rows)
      : parts_(&parts), index_(index), rows_(&rows), outgoing_(parts.size()), ghosts_(parts.size()) {}

  void add_to(Restriction& all) {
    const Step& first = of(0);
    Step& made = all.steps[index_] = {.loops = first.loops, .kind = first.kind, .splits_targets = first.splits_targets};
    for (Index part = 0; part < count_of(*parts_); ++part) {
      made.inputs += of(part).inputs;
      made.targets += of(part).targets;
    }
    const std::vector<PartRow> block = arrange_block(made);
    join_exchange(made.exchange);
    made.block = gather_terms(block, rows_, &ghosts_, [&](Index part) -> auto& { return of(part).block; });
    const std::span<const PartRow> with_degrees =
        made.is_by_relation() ? block : std::span<const PartRow>(rows_->origins).first(made.inputs);
    made.degrees = {gather(with_degrees, [&](Index part) -> auto& { return of(part).degrees.counts; }),
                    gather(with_degrees, [&](Index part) -> auto& { return of(part).degrees.weights; })};

    const std::vector<Restriction>& parts = *parts_;
    if (parts.front().multiplicities[index_]) {
      const auto sample = [&](Index part) -> auto& { return parts[part].multiplicities[index_].value(); };
      all.multiplicities[index_] = {
          gather(block, [&](Index part) -> auto& { return sample(part).of_block; }),
          gather(outgoing_.origins, [&](Index part) -> auto& { return sample(part).of_outgoing; })};
    }
    for (std::size_t side = 0; parts.front().dated_edges.contains(index_) && side < 2; ++side)
      all.dated_edges[index_].at(side) =
          gather_terms(side == 0 ? block : outgoing_.origins, nullptr, nullptr,
                       [&](Index part) -> auto& { return parts[part].dated_edges.at(index_).at(side); });
  }

 private:
  const Step& of(Index part) const { return (*parts_)[part].steps[index_]; }

  /// Also sets the bundles.
  std::vector<PartRow> arrange_block(Step& made) const {
    if (made.kind == StepKind::pairs) {
      Arrangement in_turn(parts_->size());
      for (Index part = 0; part < count_of(*parts_); ++part) in_turn.add(part, 0, of(part).targets);
      return std::move(in_turn.origins);
    }
    if (!of(0).is_by_relation()) return {rows_->origins.begin(), rows_->origins.begin() + made.targets};

    std::vector<PartRow> block;
    std::vector<std::pair<Index, PartRow>> by_target;
    for (Index relation = 0; relation < of(0).bundles.rows(); ++relation) {
      by_target.clear();
      for (Index part = 0; part < count_of(*parts_); ++part) {
        for (auto bundle = static_cast<Index>(of(part).bundles.offsets[relation]);
             const Index target : of(part).bundles[relation])
          by_target.emplace_back(rows_->positions[part][target], PartRow{part, bundle++});
      }
      std::ranges::stable_sort(by_target, {}, &std::pair<Index, PartRow>::first);
      for (const auto& [target, origin] : by_target) {
        made.bundles.columns.push_back(target);
        block.push_back(origin);
      }
      made.bundles.end_row();
    }
    return block;
  }

  std::vector<Message> join_messages(std::size_t stage, std::vector<Message> Stage::* side, Arrangement& rows) const {
    std::map<std::pair<Rank, Packing>, std::vector<std::pair<Index, Message>>> by_peer;
    for (Index part = 0; part < count_of(*parts_); ++part) {
      for (const Message& message : of(part).exchange.stages[stage].*side)
        by_peer[{message.peer, message.packing}].emplace_back(part, message);
    }
    std::vector<Message> joined;
    for (const auto& [key, messages] : by_peer) {
      const Index first = count_of(rows.origins);
      for (const auto& [part, message] : messages) rows.add(part, message.first, message.first + message.rows);
      joined.push_back({key.first, LocalRow{first}, count_of(rows.origins) - first, key.second});
    }
    return joined;
  }

  void join_exchange(Exchange& made) {
    for (std::size_t stage = 0; stage < of(0).exchange.stages.size(); ++stage)
      made.stages.push_back(
          {join_messages(stage, &Stage::sends, outgoing_), join_messages(stage, &Stage::receives, ghosts_)});
    const std::vector<PartRow>& sent = outgoing_.origins;
    made.outgoing =
        gather_terms(sent, rows_, &ghosts_, [&](Index part) -> auto& { return of(part).exchange.outgoing; });
    made.ghosts = gather(ghosts_.origins, [&](Index part) -> auto& { return of(part).exchange.ghosts; });
    made.summed_for = gather(sent, [&](Index part) -> auto& { return of(part).exchange.summed_for; });
    made.summed_relations = gather(sent, [&](Index part) -> auto& { return of(part).exchange.summed_relations; });
  }

  const std::vector<Restriction>* parts_;
  int index_;
  const Arrangement* rows_;
  Arrangement outgoing_;
  Arrangement ghosts_;
};

}  // namespace

Restriction side_by_side(const std::vector<Restriction>& parts, int hops) {
  Arrangement rows(parts.size());
  for (int level = hops; level >= 0; --level) {
    for (Index part = 0; part < count_of(parts); ++part) {
      const std::vector<Step>& steps = parts[part].steps;
      rows.add(part, count_of(rows.positions[part]), level == hops ? steps[level - 1].targets : steps[level].inputs);
    }
  }

  const std::vector<Step>& steps = parts.front().steps;
  Restriction all{.rows = gather(rows.origins, [&](Index part) -> auto& { return parts[part].rows; }),
                  .steps = std::vector<Step>(steps.size()),
                  .multiplicities = std::vector<std::optional<Multiplicities>>(steps.size()),
                  .moments = gather(rows.origins, [&](Index part) -> auto& { return parts[part].moments; })};
  for (const Restriction& part : parts) std::ranges::copy(part.results, std::back_inserter(all.results));
  for (int index = 0; index < count_of(steps); ++index) {
    if (index < hops || steps[index].kind == StepKind::pairs) StepJoiner(parts, index, rows).add_to(all);
  }
  return all;
}

}  // namespace graft
