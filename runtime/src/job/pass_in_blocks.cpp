#include "runtime/src/job/pass_in_blocks.hpp"

#include <ATen/ops/cat.h>

#include "partition/src/plan/blocks.hpp"

namespace graft {
namespace {

std::vector<HopSize> sizes_of(const PreparedSchedule& schedule) {
  std::vector<HopSize> sizes;
  for (const auto& prepared : std::span(schedule.steps).first(schedule.hop_count())) {
    const Step& step = prepared->step();
    const std::int64_t edges =
        step.block.local.entries() + step.block.ghost.entries() + step.exchange.outgoing.local.entries();
    sizes.push_back({static_cast<double>(step.targets), static_cast<double>(edges)});
  }
  return sizes;
}

}  // namespace

PassInBlocks::PassInBlocks(PreparedRank& rank, Purpose purpose, bool saves_memory) : rank_(&rank), purpose_(purpose) {
  const Workload& workload = rank.trace().workloads[purpose];
  if (!(saves_memory || rank.recomputes()) || !can_go_in_blocks(workload)) return;

  // All ranks take as many blocks as the one that needs most.
  const std::vector<int> own = count_blocks(workload, sizes_of(rank.schedule(purpose)));
  std::vector<int> all = rank.mark_messages(purpose).of_others(own);
  std::ranges::copy(own, std::back_inserter(all));
  if (all.empty()) return;
  blocks_.resize(rank.schedule(purpose).hop_count());
  for (std::size_t at = 0; at < all.size(); ++at)
    blocks_[at % blocks_.size()] = std::max(blocks_[at % blocks_.size()], all[at]);
}

Restrictor& PassInBlocks::restrictor() {
  if (!restrictor_) restrictor_ = std::make_unique<Restrictor>(rank_->restrictor(purpose_));
  return *restrictor_;
}

std::shared_ptr<PreparedSchedule> PassInBlocks::restricted_to(PassScope scope) {
  scope.has_whole_statistics = true;
  return rank_->prepare(purpose_, restrictor()(std::move(scope)));
}

at::Tensor PassInBlocks::operator()(Scorer& scorer, PassRequest request, TimeSpent& time) {
  request.purpose = purpose_;
  const auto run_restricted = [&](PassScope scope) {
    request.restricted = restricted_to(std::move(scope));
    return RestrictedPass{request.restricted, rank_->forward(request, time)};
  };
  return scorer.run({[&] { return run_whole(request, time); }, run_restricted, request.hooks.embeddings}, time);
}

at::Tensor PassInBlocks::run_whole(PassRequest request, TimeSpent& time) {
  if (blocks_.empty()) return rank_->forward(request, time);

  const PreparedSchedule& planned = rank_->schedule(purpose_);
  Embeddings none;
  Embeddings& embeddings = request.hooks.embeddings != nullptr ? *request.hooks.embeddings : none;
  std::map<std::string, std::vector<at::Tensor>> embeddings_of_blocks;
  std::vector<at::Tensor> scores;
  {
    ReducedRows reduced(planned);
    request.in_blocks = &reduced;
    for (int hop = 0; hop < count_of(blocks_); ++hop) {
      const Step& step = planned.steps[hop]->step();
      const auto first_of = [&](std::int64_t block) { return static_cast<Index>(block * step.targets / blocks_[hop]); };
      for (int block = 0; !step.precomputed && block < blocks_[hop]; ++block) {
        reduced.begin_block(hop, first_of(block));
        request.restricted = rank_->prepare(purpose_, restrictor().block_of(hop, first_of(block), first_of(block + 1)));
        const at::Tensor rows = rank_->forward(request, time);
        if (hop + 1 < count_of(blocks_)) continue;
        scores.push_back(rows);
        for (const auto& [name, values] : embeddings)
          embeddings_of_blocks[name].push_back(values.narrow(0, 0, rows.size(0)).clone());
      }
    }
  }
  for (const auto& [name, parts] : embeddings_of_blocks) embeddings[name] = at::cat(parts);
  return at::cat(scores);
}

}  // namespace graft
