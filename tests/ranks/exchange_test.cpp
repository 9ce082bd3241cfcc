#include <gmock/gmock.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "runtime/src/exchange/transfer.hpp"
#include "tests/ranks/world.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

Dense run(const PreparedStep::Route& route, const Dense& in, Index rows, Compression compress) {
  TimeSpent time;
  Transfer transfer({&world(), compress, &time}, route, in.width);
  Dense out(rows, in.width);
  transfer.send(in.view());
  transfer.gather_local(in.view(), {}, out.view());
  transfer.finish(out.view());
  return out;
}

/// Adds up all ranks' rows by vertex.
Dense collect(const std::vector<Index>& ids, const Dense& part, Index vertices) {
  Dense whole(vertices, part.width);
  const auto all_ids = all_gather(world(), ids);
  for (int rank = 0; const std::vector<float>& values : all_gather(world(), part.values)) {
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
      whole.at(all_ids[rank][i / part.width], i % part.width) += values[i];
    ++rank;
  }
  return whole;
}

/// Returns whether the weighting makes rows of zeros.
bool check_step(const Scenario& scenario, const Shard& shard, int s, Compression compress, Random& random) {
  const bool is_exact = compress == Compression::none;
  const double tolerance = is_exact ? 1e-4 : 0.3;
  const int width = scenario.widths[s];
  const auto prepared = std::make_shared<PreparedStep>(shard.schedules[kTraining].steps[s]);
  const Csr edges = with_loops(scenario.graph, prepared->step().loops);
  Degrees degrees{std::vector<Index>(edges.rows())};
  for (Index vertex = 0; vertex < edges.rows(); ++vertex) degrees.counts[vertex] = edges.degree(vertex);
  const auto weighting = static_cast<Weighting>(draw(random, is_exact ? 0 : 1, 2));
  const std::vector<float> source_scale = source_scales(weighting, degrees);
  const std::vector<float> target_scale = target_scales(weighting, degrees);
  const std::vector<Index> inputs = global_rows(shard, kTraining, prepared->step().inputs);
  const std::vector<Index> targets = global_rows(shard, kTraining, prepared->step().targets);
  const Dense h = random_dense(random, edges.rows(), width);

  const Dense out =
      run(prepared->forward(weighting, width), select_rows(h, inputs), prepared->step().targets, compress);
  expect_near(out, select_rows(scale_rows(gather(edges, scale_rows(h, source_scale)), target_scale), targets),
              tolerance);

  const Dense gradient = select_rows(h, targets);
  const Dense back = run(prepared->backward(weighting, width), gradient, prepared->step().inputs, compress);
  const Dense all_gradients = scale_rows(collect(targets, gradient, edges.rows()), target_scale);
  expect_near(collect(inputs, back, edges.rows()),
              scale_rows(gather(transpose(edges, edges.rows()), all_gradients), source_scale), tolerance);
  return std::ranges::count(source_scale, 0) > 0;
}

TEST(AnyPlan, RunsToThePlainProductAndSendsExactlyThePlannedBytes) {
  for (int seed = 1000; seed < 1040; ++seed) {
    SCOPED_TRACE(seed);
    Scenario scenario(seed, world().size());
    const Compression compress = seed % 5 < 2 ? static_cast<Compression>(1 + (seed % 5)) : Compression::none;
    for (Workload& workload : scenario.workloads) workload.compression = compress;
    const Plan plan = make_plan(scenario.request());
    const Shard shard = plan.shard(world().rank());
    const std::vector<std::int64_t> before = bytes_sent();
    Random random(seed);
    bool has_zero_rows = false;
    for (int step = 0; step < count_of(scenario.widths); ++step) {
      if (!scenario.workloads[kTraining].steps[step].precomputed)
        has_zero_rows |= check_step(scenario, shard, step, compress, random);
    }
    for (int peer = 0; peer < world().size(); ++peer) {
      const auto& bytes_to = plan.summary.ranks[world().rank()].row_bytes_to;
      const std::int64_t planned = bytes_to.contains(peer) ? bytes_to.at(peer) : 0;
      const std::int64_t sent = bytes_sent()[peer] - before[peer];
      EXPECT_TRUE(has_zero_rows ? sent <= planned : sent == planned) << sent << " of " << planned;
    }
  }
}

}  // namespace
}  // namespace graft::test
