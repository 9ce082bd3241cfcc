#include "runtime/src/exchange/prepared_step.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/util/invariant.hpp"

namespace graft {
namespace {

/// The first batch leaves early; the later ones are large enough to keep all threads busy.
constexpr int kMaxBatches = 6;

std::vector<float> inverses(const Degrees& degrees, Weighting weighting, bool of_roots) {
  std::vector<float> scales = degrees.weights;
  if (scales.empty() || !uses_weights(weighting)) scales.assign(degrees.counts.begin(), degrees.counts.end());
  for (float& scale : scales)
    scale = scale > 0 ? static_cast<float>(1 / (of_roots ? std::sqrt(double{scale}) : scale)) : 0;
  return scales;
}

/// Within a stage the messages take turns, so that all links start at once.
std::vector<ChunkLayout::Chunk> cut_into_chunks(const std::vector<Stage>& stages, std::vector<Message> Stage::* side,
                                                Index chunk_rows) {
  std::vector<ChunkLayout::Chunk> chunks;
  for (int stage = 0; stage < count_of(stages); ++stage) {
    std::vector<ChunkLayout::Chunk> rest;
    for (const Message& message : stages[stage].*side) rest.push_back({message, stage});
    while (!rest.empty()) {
      for (ChunkLayout::Chunk& remainder : rest) {
        Message& taken = chunks.emplace_back(remainder).rows;
        taken.rows = std::min(taken.rows, chunk_rows);
        remainder.rows.first = LocalRow{taken.first + taken.rows};
        remainder.rows.rows -= taken.rows;
        remainder.follows = count_of(chunks) - 1;
      }
      std::erase_if(rest, [](const ChunkLayout::Chunk& remainder) { return remainder.rows.rows == 0; });
    }
  }
  return chunks;
}

std::vector<Message> join(std::span<const ChunkLayout::Chunk> chunks) {
  std::vector<Message> sorted(chunks.size());
  std::ranges::transform(chunks, sorted.begin(), &ChunkLayout::Chunk::rows);
  std::ranges::sort(sorted, {}, &Message::first);
  std::vector<Message> runs;
  for (const Message& rows : sorted) {
    if (runs.empty() || runs.back().first + runs.back().rows != rows.first) runs.push_back({.first = rows.first});
    runs.back().rows += rows.rows;
  }
  return runs;
}

std::span<const Index> entries_of(const Csr& csr, const Message& rows) {
  return csr.rows_between(rows.first, rows.first + rows.rows);
}

Csr with_loops_divided(Csr edges, std::span<const float> divisors) {
  edges.weights.resize(edges.columns.size(), 1);
  for (Index row = 0; row < edges.rows(); ++row)
    edges.weights[std::ranges::find(edges[row], row) - edges[row].begin() + edges.offsets[row]] /= divisors[row];
  return edges;
}

void add_pages(const Csr& edges, PagedMemory& paged) {
  paged.add(std::as_bytes(std::span(edges.offsets)));
  paged.add(std::as_bytes(std::span(edges.columns)));
  paged.add(std::as_bytes(std::span(edges.weights)));
}

}  // namespace

std::vector<float> source_scales(Weighting weighting, const Degrees& degrees) {
  const bool scales = weighting == Weighting::symmetric || weighting == Weighting::normalized;
  return scales ? inverses(degrees, weighting, true) : std::vector<float>();
}

std::vector<float> target_scales(Weighting weighting, const Degrees& degrees) {
  const bool averages = weighting == Weighting::mean || weighting == Weighting::weighted_mean;
  return averages ? inverses(degrees, weighting, false) : source_scales(weighting, degrees);
}

bool Direction::packs_rows() const {
  const auto is_packed = [](const Message& message) { return message.packing != Packing::none; };
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.sends, is_packed) || std::ranges::any_of(stage.receives, is_packed);
  });
}

Index Direction::incoming_rows() const {
  Index rows = 0;
  for (const Stage& stage : stages) {
    for (const Message& message : stage.receives) rows += message.rows;
  }
  return rows;
}

ChunkLayout::ChunkLayout(const Direction& direction, std::int64_t width, std::int64_t chunk_bytes) {
  const auto chunk_rows =
      static_cast<Index>(std::max<std::int64_t>(1, chunk_bytes / 4 / std::max<std::int64_t>(1, width)));
  outgoing = cut_into_chunks(direction.stages, &Stage::sends, chunk_rows);
  incoming = cut_into_chunks(direction.stages, &Stage::receives, chunk_rows);

  std::vector<Index> chunk_of_row(direction.incoming_rows());
  for (Index index = 0; const Chunk& chunk : incoming)
    std::fill_n(chunk_of_row.begin() + chunk.rows.first, chunk.rows.rows, index++);
  Csr reads;
  next.assign(outgoing.size(), -1);
  for (const Chunk& chunk : outgoing) {
    if (chunk.follows >= 0) next[chunk.follows] = reads.rows();
    for (const Index row : entries_of(*direction.relay, chunk.rows)) reads.columns.push_back(chunk_of_row[row]);
    reads.end_row();
  }
  sort_and_merge(reads);
  readers = transpose(reads, count_of(incoming));
  for (Index chunk = 0; chunk < reads.rows(); ++chunk) inputs.push_back(reads.degree(chunk));

  const auto& read_rows = direction.seed->columns;
  std::vector<bool> read(read_rows.empty() ? 0 : std::ranges::max(read_rows) + 1);
  for (int shift = kMaxBatches - 1, first = 0; shift >= 0; --shift) {
    Batch batch{first, count_of(outgoing) >> shift};
    for (; first < batch.last; ++first) {
      for (const Index row : entries_of(*direction.seed, outgoing[first].rows)) {
        if (!read[row]) batch.new_rows.push_back(row);
        read[row] = true;
      }
    }
    std::ranges::sort(batch.new_rows);
    batch.runs = join(std::span(outgoing).subspan(batch.first, batch.last - batch.first));
    if (batch.first < batch.last) batches.push_back(std::move(batch));
  }
}

PreparedStep::PreparedStep(Step step, std::int64_t chunk_bytes, std::optional<Multiplicities> multiplicities)
    : step_(std::move(step)),
      chunk_bytes_(chunk_bytes),
      multiplicities_(std::move(multiplicities)),
      forward_{.seed = &step_.exchange.outgoing.local,
               .relay = &step_.exchange.outgoing.ghost,
               .local = &step_.block.local,
               .finish = &step_.block.ghost,
               .stages = step_.exchange.stages} {
  assert_invariant(step_.kind == StepKind::lookup || step_.targets <= step_.inputs + count_of(step_.exchange.ghosts),
                   "a step's targets are among its rows");
  assert_invariant(step_.precomputed ||
                       step_.block.local.rows() == (step_.is_by_relation() ? step_.bundles.entries() : step_.targets),
                   "a block has a row for each target or bundle");
  assert_invariant(forward_.incoming_rows() == count_of(step_.exchange.ghosts), "an exchange receives each ghost once");

  if (multiplicities_ && step_.loops == SelfLoops::add)
    forward_.local = &(sampled_with_loops_ = with_loops_divided(step_.block.local, multiplicities_->of_block));
  if (step_.is_by_relation()) {
    bundles_of_target_ = build_csr(step_.targets, [&](const auto& emit) {
      for (Index bundle = 0; const Index target : step_.bundles.columns) emit(target, bundle++);
    });
  }

  std::vector<bool> is_boundary(step_.inputs);
  for (const Index row : forward_.seed->columns) is_boundary[row] = true;
  for (Index row = 0; row < step_.inputs; ++row) (is_boundary[row] ? boundary_ : interior_).push_back(row);
  for (Index row = 0; !forward_.is_silent() && row < step_.block.ghost.rows(); ++row)
    (step_.block.ghost.degree(row) > 0 ? boundary_targets_ : interior_targets_).push_back(row);
}

void PreparedStep::page_out() { add_pages(step_.block.local, paged_.emplace()); }

const PreparedStep::Scales& PreparedStep::scales(Weighting weighting) {
  if (scales_.contains(weighting)) return scales_[weighting];
  Scales& made =
      scales_[weighting] = {source_scales(weighting, step_.degrees), target_scales(weighting, step_.degrees)};
  if (multiplicities_) {
    made.target.resize(multiplicities_->of_block.size(), 1);
    std::ranges::transform(made.target, multiplicities_->of_block, made.target.begin(), std::multiplies());
  }
  return made;
}

PreparedStep::Route PreparedStep::forward(Weighting weighting, std::int64_t width) {
  const Scales& scale = scales(weighting);
  return {.direction = &forward_,
          .layout = &forward_layouts_.try_emplace(width, forward_, width, chunk_bytes_).first->second,
          .source_scale = scale.source,
          .target_scale = scale.target,
          .weighted = uses_weights(weighting),
          .owner = shared_from_this()};
}

PreparedStep::Route PreparedStep::backward(Weighting weighting, std::int64_t width) {
  if (!backward_) {
    const Index ghosts = count_of(step_.exchange.ghosts);
    transposes_ = {transpose(*forward_.finish, ghosts), transpose(*forward_.relay, ghosts),
                   transpose(*forward_.local, step_.inputs), transpose(*forward_.seed, step_.inputs)};
    const auto& [seed, relay, local, finish] = transposes_;
    if (paged_) add_pages(local, *paged_);
    backward_ = std::make_unique<Direction>(Direction{.seed = &seed,
                                                      .relay = &relay,
                                                      .local = &local,
                                                      .finish = &finish,
                                                      .stages = {forward_.stages.rbegin(), forward_.stages.rend()},
                                                      .is_backward = true});
    for (Stage& stage : backward_->stages) std::swap(stage.sends, stage.receives);
  }
  const Scales& scale = scales(weighting);
  return {.direction = backward_.get(),
          .layout = &backward_layouts_.try_emplace(width, *backward_, width, chunk_bytes_).first->second,
          .source_scale = scale.target,
          .target_scale = scale.source,
          .weighted = uses_weights(weighting),
          .owner = shared_from_this()};
}

}  // namespace graft
