#include "core/src/kernels/rates.hpp"

#include <omp.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "core/src/kernels/aggregate.hpp"
#include "core/src/kernels/product.hpp"
#include "core/src/kernels/targets.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/stopwatch.hpp"

// After targets.hpp.
#include <hwy/targets.h>

namespace graft {
namespace {

constexpr Index kWidth = 256;
/// Each turn aggregates another community, which comes from memory as in a large graph that is ordered for locality.
/// A sample that stayed in cache would flatter a rank with a large CPU quota, which is evicted less often.
constexpr Index kCommunities = 20;
constexpr Index kRowsPerThread = 2048;
constexpr Index kTargetsPerThread = 768;
constexpr int kDegree = 32;

/// The processor time that `work` takes, which leaves out the pauses that a quota or another rank forces.
double processor_time(const auto& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start);
}

Csr sample_edges(Index threads) {
  Csr edges;
  for (Index row = 0; row < threads * kTargetsPerThread; ++row) {
    const Index community = row / kTargetsPerThread * kRowsPerThread;
    for (int i = 0; i < kDegree; ++i)
      edges.columns.push_back(community + static_cast<Index>(mix(row, i) % kRowsPerThread));
    edges.end_row();
  }
  return edges;
}

}  // namespace

std::string instruction_set() { return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()); }

KernelRates measure_kernel_rates(double seconds, const std::function<void()>& start_together) {
  const Csr edges = sample_edges(omp_get_max_threads());
  const Index community_rows = omp_get_max_threads() * kRowsPerThread;
  const Index sources = kCommunities * community_rows;
  const auto storage = make_buffer<float>(static_cast<std::size_t>(sources + edges.rows()) * kWidth);
  const Matrix in{storage.get(), sources, kWidth};
  const Matrix out{in.row(sources), edges.rows(), kWidth};
  std::fill(in.data, out.row(out.rows), 1.0F);
  const PackedMatrix weight = PackedMatrix::of(in.first(kWidth));
  const std::array terms{ForwardTerm{{in}, &weight}};

  // The kernels take turns, so that both see the same conditions, and share the elapsed time as they used the
  // processor.
  start_together();
  const Stopwatch watch;
  double multiplying = 1;
  double aggregating = 1;
  std::int64_t turns = 0;
  for (; turns == 0 || watch.seconds() < seconds; ++turns) {
    const ConstMatrix community{in.row(turns % kCommunities * community_rows), community_rows, kWidth};
    aggregating += processor_time([&] { aggregate({&edges, community, out}); });
    multiplying += processor_time([&] { multiply(terms, {}, {out.rows}, out); });
  }

  const double turns_per_second = static_cast<double>(turns) / watch.seconds() * (multiplying + aggregating);
  return {turns_per_second / multiplying * edges.rows() * 2 * kWidth * kWidth,
          turns_per_second / aggregating * static_cast<double>(edges.entries()) * kWidth * sizeof(float)};
}

}  // namespace graft
