#include "partition/src/migration/memory_model.hpp"

#include <gtest/gtest.h>

#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

constexpr double kRowBytes = 1024;

/// The peak memory of a pass without gradients and with one step, whose rank has messages.
double peak_bytes(const StepWork& step, double inputs, DeviceKind device) {
  const Csr graph;
  const TypedGraph typed;
  const Workload workload{.steps = {step}};
  const Demand demand({&graph, &typed, nullptr, {}}, workload, even_cluster(1).ranks.front());
  const RankLoad load{.inputs = inputs, .targets = 100, .exchanged_rows = 1};
  const PlannedPass pass{&demand, std::make_shared<Migration>(Migration{.loads = {StepLoad{.ranks = {load}}}})};
  return memory_use({&pass, 1}, 0, {.device = device}, Toggle::off).peak_bytes;
}

TEST(MemoryModel, CountsAProductForEachInputAndASumOnlyForEachTarget) {
  const StepWork multiplies_first{.forward = {.row_bytes = kRowBytes}};
  const StepWork aggregates_first{.forward = {.row_bytes = kRowBytes}, .sum_bytes = kRowBytes};
  for (const DeviceKind device : {DeviceKind::cpu, DeviceKind::cuda}) {
    const auto for_an_input = [&](const StepWork& step) {
      return peak_bytes(step, 101, device) - peak_bytes(step, 100, device);
    };
    EXPECT_DOUBLE_EQ(for_an_input(multiplies_first) - for_an_input(aggregates_first), kRowBytes);
  }
}

}  // namespace
}  // namespace graft::test
