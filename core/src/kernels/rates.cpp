#include <graft/core/kernels/rates.hpp>

#include <omp.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <vector>

#include <graft/core/hash.hpp>
#include <graft/core/kernels/aggregate.hpp>
#include <graft/core/kernels/product.hpp>
#include <graft/core/stopwatch.hpp>

namespace graft {
namespace {

constexpr Index kWidth = 256;
constexpr Index kRows = 16384;

/// The processor time that `work` takes, which leaves out the pauses that a quota or another rank forces.
double processor_time(const auto& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start);
}

/// Edges as a graph has them once it is ordered for locality: most from nearby rows, some from anywhere.
Csr sample_edges(Index first, Index rows) {
  constexpr int kDegree = 12;
  constexpr std::uint64_t kNearRows = 4096;
  Csr edges;
  for (Index row = first; row < first + rows; ++row) {
    for (int i = 0; i < kDegree; ++i) {
      const std::uint64_t draw = mix(row, i);
      edges.columns.push_back(static_cast<Index>((i % 4 == 0 ? draw : row + (draw % kNearRows)) % kRows));
    }
    edges.end_row();
  }
  return edges;
}

}  // namespace

KernelRates measure_kernel_rates(double seconds, const std::function<void()>& start_together) {
  constexpr std::int64_t kValues = std::int64_t{kRows} * kWidth;
  const auto storage = make_buffer<float>(2 * kValues);
  std::fill_n(storage.get(), 2 * kValues, 1.0F);
  const ConstMatrix in{storage.get(), kRows, kWidth};
  const Matrix out{storage.get() + kValues, kRows, kWidth};

  const PackedMatrix weight = PackedMatrix::of(in.first(kWidth));
  const std::array terms{ForwardTerm{{in}, &weight}};
  const Index slice_rows = std::min(kRows, 1024 * omp_get_max_threads());
  std::vector<Csr> slices;
  for (Index first = 0; first + slice_rows <= kRows; first += slice_rows)
    slices.push_back(sample_edges(first, slice_rows));

  // The kernels take turns, so that both see the same conditions, and share the elapsed time as they used the
  // processor.
  start_together();
  const Stopwatch watch;
  double multiplying = 1;
  double aggregating = 1;
  std::size_t turns = 0;
  for (; turns == 0 || watch.seconds() < seconds; ++turns) {
    const std::size_t slice = turns % slices.size();
    const Matrix part{out.row(static_cast<std::int64_t>(slice) * slice_rows), slice_rows, kWidth};
    aggregating += processor_time([&] { aggregate({&slices[slice], in, part}); });
    multiplying += processor_time([&] { multiply(terms, {}, {slice_rows}, part); });
  }
  const double turns_per_second = static_cast<double>(turns) / watch.seconds() * (multiplying + aggregating);
  return {turns_per_second / multiplying * slice_rows * 2 * kWidth * kWidth,
          turns_per_second / aggregating * static_cast<double>(slices.front().entries()) * kWidth * sizeof(float)};
}

}  // namespace graft
