#include "runtime/src/exchange/split_step.hpp"

#include <algorithm>
#include <numeric>

namespace graft {
namespace {

constexpr Index kLeftOut = -1;

/// The new position of each row, or kLeftOut.
std::vector<Index> renumber(Index rows, const auto& keeps) {
  std::vector<Index> positions(rows);
  for (Index row = 0, kept = 0; row < rows; ++row) positions[row] = keeps(row) ? kept++ : kLeftOut;
  return positions;
}

std::vector<Index> renumber_vertices(std::span<const GlobalId> ghosts) {
  return renumber(count_of(ghosts), [&](Index ghost) { return ghosts[ghost] != kPartialSum; });
}

std::vector<Message> keep_rows(std::span<const Message> messages, std::span<const Index> positions) {
  std::vector<Message> kept;
  for (const Message& message : messages) {
    const std::span own = positions.subspan(message.first, message.rows);
    const auto first = std::ranges::find_if(own, [](Index position) { return position != kLeftOut; });
    if (first == own.end()) continue;
    kept.push_back({message.peer, LocalRow{*first},
                    message.rows - static_cast<Index>(std::ranges::count(own, kLeftOut)), message.packing});
  }
  return kept;
}

void append_kept(std::span<const Index> ghosts, std::span<const Index> positions, Csr& to) {
  for (const Index ghost : ghosts) {
    if (positions[ghost] != kLeftOut) to.columns.push_back(positions[ghost]);
  }
  to.end_row();
}

/// The exchange of some outgoing rows and ghosts, which the peers keep too. It lacks what it reads of the inputs.
Exchange keep_rows(const Exchange& whole, std::span<const Index> outgoing, std::span<const Index> ghosts) {
  Exchange kept;
  for (const Stage& stage : whole.stages)
    kept.stages.push_back({keep_rows(stage.sends, outgoing), keep_rows(stage.receives, ghosts)});
  for (Index row = 0; row < count_of(outgoing); ++row) {
    if (outgoing[row] == kLeftOut) continue;
    append_kept(whole.outgoing.ghost[row], ghosts, kept.outgoing.ghost);
    kept.summed_for.push_back(whole.summed_for[row]);
  }
  for (Index ghost = 0; ghost < count_of(ghosts); ++ghost) {
    if (ghosts[ghost] != kLeftOut) kept.ghosts.push_back(whole.ghosts[ghost]);
  }
  return kept;
}

/// By relation, so that each relation's edges are consecutive.
std::vector<Index> pieces_of(const Exchange& exchange, int relation) {
  std::vector<Index> pieces;
  for (Index row = 0; row < count_of(exchange.summed_for); ++row) {
    if (exchange.summed_for[row] != kNoVertex &&
        (relation == kAllRelations || exchange.summed_relations[row] == relation))
      pieces.push_back(row);
  }
  if (!exchange.summed_relations.empty())
    std::ranges::stable_sort(pieces, {}, [&](Index row) { return exchange.summed_relations[row]; });
  return pieces;
}

}  // namespace

EdgeRows::EdgeRows(const Step& step, std::span<const GlobalId> input_ids, int relation) : inputs(step.inputs) {
  const Exchange& exchange = step.exchange;
  const std::vector<Index> ghost_positions = renumber_vertices(exchange.ghosts);
  std::ranges::remove_copy(exchange.ghosts, std::back_inserter(ghosts), kPartialSum);
  if (relation == kAllRelations)
    sources.columns.reserve(step.block.local.entries() + step.block.ghost.entries() +
                            exchange.outgoing.local.entries());

  const auto add_terms = [&](const Csr& terms, Index row, const auto& source_of) {
    for (std::int64_t entry = terms.offsets[row]; entry < terms.offsets[row + 1]; ++entry) {
      const Index source = source_of(terms.columns[entry]);
      if (source == kLeftOut) continue;
      sources.columns.push_back(source);
      if (!terms.weights.empty()) sources.weights.push_back(terms.weights[entry]);
    }
  };
  const auto add_row = [&](const Gather& terms, Index origin, GlobalId target, Index of_relation) {
    if (origin != kLeftOut) {
      add_terms(terms.local, origin, std::identity());
      add_terms(terms.ghost, origin, [&](Index ghost) {
        return ghost_positions[ghost] == kLeftOut ? kLeftOut : step.inputs + ghost_positions[ghost];
      });
    }
    sources.end_row();
    targets.push_back(target);
    relations.push_back(of_relation);
    origins.push_back(origin);
  };

  if (!step.is_by_relation()) {
    for (Index target = 0; target < step.targets; ++target)
      add_row(step.block, target, input_ids[target], kAllRelations);
  } else if (relation == kAllRelations) {
    for (Index each = 0, bundle = 0; each < step.bundles.rows(); ++each) {
      for (const Index target : step.bundles[each]) add_row(step.block, bundle++, input_ids[target], each);
    }
  } else {
    for (Index target = 0; target < step.targets; ++target)
      add_row(step.block, static_cast<Index>(step.bundles.find(relation, target)), input_ids[target], relation);
  }
  own_rows = sources.rows();
  for (const Index row : pieces_of(exchange, relation))
    add_row(exchange.outgoing, row, exchange.summed_for[row],
            step.is_by_relation() ? exchange.summed_relations[row] : kAllRelations);
}

Step fetch_step(const Step& step) {
  const Exchange& whole = step.exchange;
  const std::vector<Index> outgoing =
      renumber(count_of(whole.summed_for), [&](Index row) { return whole.summed_for[row] == kNoVertex; });
  Step fetch{.inputs = step.inputs,
             .exchange = keep_rows(whole, outgoing, renumber_vertices(whole.ghosts)),
             .kind = step.kind};
  for (Index row = 0; row < count_of(outgoing); ++row) {
    if (outgoing[row] == kLeftOut) continue;
    std::ranges::copy(whole.outgoing.local[row], std::back_inserter(fetch.exchange.outgoing.local.columns));
    fetch.exchange.outgoing.local.end_row();
  }
  fetch.targets = step.inputs + count_of(fetch.exchange.ghosts);
  for (Index source = 0; source < fetch.targets; ++source) {
    if (source < step.inputs) {
      fetch.block.local.columns.push_back(source);
    } else {
      fetch.block.ghost.columns.push_back(source - step.inputs);
    }
    fetch.block.local.end_row();
    fetch.block.ghost.end_row();
  }
  return fetch;
}

Step merge_step(const Step& step, const EdgeRows& rows) {
  const Exchange& whole = step.exchange;
  std::vector<Index> row_of_piece(whole.summed_for.size(), kLeftOut);
  std::vector<bool> is_read(whole.ghosts.size());
  for (Index row = 0; row < rows.sources.rows(); ++row) {
    if (rows.origins[row] == kLeftOut) continue;
    const bool is_piece = row >= rows.own_rows;
    if (is_piece) row_of_piece[rows.origins[row]] = row;
    for (const Index ghost : (is_piece ? whole.outgoing : step.block).ghost[rows.origins[row]]) is_read[ghost] = true;
  }
  const std::vector<Index> outgoing =
      renumber(count_of(row_of_piece), [&](Index row) { return row_of_piece[row] != kLeftOut; });
  const std::vector<Index> ghosts =
      renumber(count_of(is_read), [&](Index ghost) { return is_read[ghost] && whole.ghosts[ghost] == kPartialSum; });

  Step merge{.inputs = rows.sources.rows(), .targets = rows.own_rows, .exchange = keep_rows(whole, outgoing, ghosts)};
  for (const Index row : row_of_piece) {
    if (row == kLeftOut) continue;
    merge.exchange.outgoing.local.columns.push_back(row);
    merge.exchange.outgoing.local.end_row();
  }
  for (Index row = 0; row < rows.own_rows; ++row) {
    merge.block.local.columns.push_back(row);
    merge.block.local.end_row();
    append_kept(rows.origins[row] == kLeftOut ? std::span<const Index>() : step.block.ghost[rows.origins[row]], ghosts,
                merge.block.ghost);
  }
  return merge;
}

}  // namespace graft
