#include <graft/core/kernels/rates.hpp>

#include <omp.h>

#include <algorithm>
#include <array>

#include <graft/core/hash.hpp>
#include <graft/core/kernels/aggregate.hpp>
#include <graft/core/kernels/product.hpp>
#include <graft/core/stopwatch.hpp>

namespace graft {
namespace {

constexpr Index kWidth = 256;
constexpr Index kRows = 16384;

/// How often `work` runs in a second, over at least `seconds`. Time lost to a CPU quota or to other ranks counts.
double calls_per_second(double seconds, const auto& work) {
  work();
  const Stopwatch watch;
  double calls = 0;
  for (; calls == 0 || watch.seconds() < seconds; ++calls) work();
  return calls / watch.seconds();
}

/// Edges as a graph has them once it is ordered for locality: most from nearby rows, some from anywhere.
Csr sample_edges() {
  constexpr int kDegree = 12;
  constexpr std::uint64_t kNearRows = 4096;
  Csr edges;
  for (Index row = 0; row < kRows; ++row) {
    for (int i = 0; i < kDegree; ++i) {
      const std::uint64_t draw = mix(row, i);
      edges.columns.push_back(static_cast<Index>((i % 4 == 0 ? draw : row + (draw % kNearRows)) % kRows));
    }
    edges.end_row();
  }
  return edges;
}

}  // namespace

KernelRates measure_kernel_rates(double seconds) {
  constexpr std::int64_t kValues = std::int64_t{kRows} * kWidth;
  const auto storage = make_buffer<float>(2 * kValues);
  std::fill_n(storage.get(), 2 * kValues, 1.0F);
  const ConstMatrix in{storage.get(), kRows, kWidth};
  const Matrix out{storage.get() + kValues, kRows, kWidth};

  const PackedMatrix weight = PackedMatrix::of(in.first(kWidth));
  const std::array terms{ForwardTerm{{in}, &weight}};
  const RowSet rows{std::min(kRows, 1536 * omp_get_max_threads())};
  const double products = calls_per_second(seconds / 2, [&] { multiply(terms, {}, rows, out); });

  const Csr edges = sample_edges();
  const double aggregations = calls_per_second(seconds / 2, [&] { aggregate({&edges, in, out}); });
  return {products * static_cast<double>(rows.count) * 2 * kWidth * kWidth,
          aggregations * static_cast<double>(edges.entries()) * kWidth * sizeof(float)};
}

}  // namespace graft
