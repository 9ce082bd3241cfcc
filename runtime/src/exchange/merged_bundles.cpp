#include "runtime/src/exchange/merged_bundles.hpp"

#include "core/src/graph/marks.hpp"

namespace graft {
namespace {

/// The input, or after those the ghost, whose row is the bundle's as it stands; or -1.
Index only_source_of(const Step& step, Index bundle, Weighting weighting) {
  const bool is_local = step.block.local.degree(bundle) == 1;
  const Csr& terms = is_local ? step.block.local : step.block.ghost;
  if (step.degrees.counts[bundle] != 1 || terms.degree(bundle) != 1) return -1;
  if (uses_weights(weighting) && !step.degrees.weights.empty()) {
    const float weight = step.degrees.weights[bundle];
    if (weighting == Weighting::weighted_mean ? weight == 0 : weight != 1) return -1;
  }
  return terms[bundle].front() + (is_local ? 0 : step.inputs);
}

Csr pick_rows(const Csr& all, std::span<const Index> rows) {
  Csr picked;
  for (const Index row : rows) {
    picked.columns.insert(picked.columns.end(), all[row].begin(), all[row].end());
    if (!all.weights.empty())
      picked.weights.insert(picked.weights.end(), all.weights.begin() + all.offsets[row],
                            all.weights.begin() + all.offsets[row + 1]);
    picked.end_row();
  }
  return picked;
}

}  // namespace

std::shared_ptr<const MergedBundles> merge_equal_bundles(const PreparedStep& prepared, Weighting weighting) {
  constexpr double kMostKept = 0.75;
  const Step& step = prepared.step();
  std::vector<Index> kept;  // by row: its first bundle
  std::vector<Index> row_of_bundle(step.bundles.entries());
  std::vector<Index> row_of_source(step.inputs + step.exchange.ghosts.size(), -1);
  Csr rows;  // as a step's bundles
  for (Index relation = 0, bundle = 0; relation < step.bundles.rows(); ++relation, rows.end_row()) {
    for (const Index target : step.bundles[relation]) {
      Index unshared = -1;
      const Index source = only_source_of(step, bundle, weighting);
      Index& row = source < 0 ? unshared : row_of_source[source];
      if (row < rows.offsets.back()) {  // none, or one of an earlier relation
        row = count_of(kept);
        kept.push_back(bundle);
        rows.columns.push_back(target);
      }
      row_of_bundle[bundle++] = row;
    }
  }
  if (static_cast<double>(kept.size()) >= kMostKept * static_cast<double>(row_of_bundle.size())) return nullptr;

  auto merged = std::make_shared<MergedBundles>();
  merged->rows_of_target = {prepared.bundles_of_target().offsets,
                            pick(row_of_bundle, prepared.bundles_of_target().columns)};
  for (Index relation = 0; relation < rows.rows(); ++relation) {
    merged->targets_of_row.push_back(build_csr(rows.degree(relation), [&](const auto& emit) {
      for (std::int64_t bundle = step.bundles.offsets[relation]; const Index target : step.bundles[relation])
        emit(static_cast<Index>(row_of_bundle[bundle++] - rows.offsets[relation]), target);
    }));
  }
  std::optional<Multiplicities> multiplicities;
  if (const std::optional<Multiplicities>& all = prepared.multiplicities())
    multiplicities = {pick(all->of_block, kept), all->of_outgoing};
  merged->step = std::make_shared<PreparedStep>(
      Step{.inputs = step.inputs,
           .targets = step.targets,
           .degrees = {pick(step.degrees.counts, kept), pick(step.degrees.weights, kept)},
           .exchange = step.exchange,
           .block = {pick_rows(step.block.local, kept), pick_rows(step.block.ghost, kept)},
           .bundles = std::move(rows)},
      prepared.chunk_bytes(), std::move(multiplicities));
  return merged;
}

}  // namespace graft
