#include "runtime/src/task/link/own_candidates.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

/// It compares as neither above nor tied with anything.
constexpr float kLeftOut = NAN;

Index count_above(std::span<const float> scores, float threshold) {
  Index count = 0;  // of the scores' width, so that it is counted in vectors
  for (const float score : scores) count += score > threshold ? 1 : 0;
  return count;
}

}  // namespace

OwnCandidates::OwnCandidates(const Device& device, Decoder* decoder, const at::Tensor& outputs,
                             std::span<const GlobalId> owned, const LinkSupervision& own, Index relation)
    : decoder_(decoder), relation_(relation), known_(&own.known) {
  for (const GlobalId id : owned) {
    const auto vertex = static_cast<Index>(to_integer(id));
    if (own.domain.of(relation).candidates.contains(vertex)) vertices_.push_back(vertex);
  }
  if (vertices_.empty()) return;
  std::ranges::sort(vertices_);
  std::vector<Index> rows(vertices_.size());
  std::ranges::transform(vertices_, rows.begin(), RowFinder(owned));
  rows_ = outputs.index_select(0, positions_on(device, rows));
}

void OwnCandidates::scan(const at::Tensor& rows, std::span<const Index> sources, const auto& visit) const {
  const std::int64_t in_tile = rows.is_cpu() ? 2048 : 65536;  // the processor's scores stay in its cache
  for (std::int64_t first = 0; first < std::ssize(vertices_); first += in_tile) {
    const auto tile = std::span(vertices_).subspan(first, std::min(in_tile, std::ssize(vertices_) - first));
    const at::Tensor scored =
        score_all_pairs(decoder_, relation_, rows, rows_.narrow(0, first, std::ssize(tile))).cpu().contiguous();
    const Matrix scores = matrix_of(scored);

#pragma omp parallel for schedule(dynamic, 16)
    for (std::int64_t at = 0; at < scores.rows; ++at) {
      const auto leave_out = [&](Index vertex) {
        const auto found = std::ranges::lower_bound(tile, vertex);
        if (found != tile.end() && *found == vertex) scores.row(at)[found - tile.begin()] = kLeftOut;
      };
      leave_out(sources[at]);
      for (auto edge = std::ranges::lower_bound(*known_, Pair{sources[at], tile.front(), relation_});
           edge != known_->end() && *edge <= Pair{sources[at], tile.back(), relation_}; ++edge)
        leave_out(edge->target);
      visit(at, tile, std::span<const float>(scores.row(at), tile.size()));
    }
  }
}

void OwnCandidates::place(const at::Tensor& rows, std::span<const Index> sources,
                          std::span<const std::span<Placing>> placings) const {
  scan(rows, sources, [&](std::int64_t at, std::span<const Index>, std::span<const float> scores) {
    for (Placing& placing : placings[at]) {
      const TieRange range(placing.score);
      const Index above = count_above(scores, range.high);
      placing.above += above;
      placing.tied += count_above(scores, std::nextafter(range.low, -INFINITY)) - above;
    }
  });
}

std::vector<std::vector<ScoredTarget>> OwnCandidates::best(const at::Tensor& rows, std::span<const Index> sources,
                                                           std::size_t count) const {
  constexpr std::size_t kRun = 64;  // nearly all runs have nothing better, which is quick to see
  std::vector<std::vector<ScoredTarget>> heaps(sources.size());
  scan(rows, sources, [&](std::int64_t at, std::span<const Index> tile, std::span<const float> scores) {
    std::vector<ScoredTarget>& heap = heaps[at];
    const auto worst = [&] { return heap.size() < count ? -INFINITY : heap.front().score; };
    for (std::size_t first = 0; first < scores.size(); first += kRun) {
      const std::size_t end = std::min(first + kRun, scores.size());
      if (count_above(scores.subspan(first, end - first), worst()) == 0) continue;
      for (std::size_t candidate = first; candidate < end; ++candidate) {
        if (!(scores[candidate] > worst())) continue;
        heap.push_back({scores[candidate], tile[candidate]});
        std::ranges::push_heap(heap, std::less());
        if (heap.size() <= count) continue;
        std::ranges::pop_heap(heap, std::less());
        heap.pop_back();
      }
    }
  });
  return heaps;
}

}  // namespace graft
