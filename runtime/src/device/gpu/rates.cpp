#include "runtime/src/device/gpu/rates.hpp"

#include <algorithm>

#include "core/src/util/hash.hpp"
#include "core/src/util/stopwatch.hpp"
#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

/// From a kernel's end until the progress thread has heard of it, or back.
constexpr double kCopyLatencySeconds = 1e-4;

/// Calls a second. The first, which loads the code and copies the structure, is left out.
double calls_per_second(Gpu& gpu, double seconds, const auto& call) {
  call();
  gpu.wait();
  const Stopwatch watch;
  int calls = 0;
  while (calls == 0 || watch.seconds() < seconds) {
    for (const int last = (2 * calls) + 1; calls < last; ++calls) call();
    gpu.wait();
  }
  return calls / watch.seconds();
}

}  // namespace

RankSpec measure_gpu(const Device& measured, double seconds, const std::function<void()>& start_together) {
  constexpr std::int64_t kWidth = 256;
  constexpr int kDegree = 32;
  constexpr Index kCommunityRows = 1 << 14;
  // Several times a GPU's cache, and little enough for a small or an emulated one.
  const Index rows = measured.is_emulated() ? 1024 : 1 << 18;
  Csr edges;
  for (Index row = 0; row < rows; ++row) {
    for (int i = 0; i < kDegree; ++i)
      edges.columns.push_back(
          ((row / kCommunityRows * kCommunityRows) + static_cast<Index>(mix(row, i) % kCommunityRows)) % rows);
    edges.end_row();
  }

  const std::unique_ptr<Device> handle = measured.sibling();
  Device& device = *handle;
  const at::Tensor in = new_matrix(device, rows, kWidth).fill_(1);
  const at::Tensor out = new_matrix(device, rows, kWidth);
  const PackedMatrix weight = device.pack(matrix_of(in).first(kWidth), true);
  const std::array terms{ForwardTerm{{matrix_of(in)}, &weight}};
  const std::int64_t copied = std::min<std::int64_t>(in.numel(), 1 << 22);
  const auto bytes = copied * sizeof(float);
  Gpu& gpu = *device.gpu();
  const std::shared_ptr<float> host = gpu.pinned(copied);

  start_together();
  const auto rate = [&](double amount, const auto& call) { return amount * calls_per_second(gpu, seconds / 6, call); };
  RankSpec rank{.device = DeviceKind::cuda};
  rank.dense_flops = rate(2.0 * rows * kWidth * kWidth, [&] { device.multiply(terms, {}, {rows}, matrix_of(out)); });
  rank.aggregate_bytes = rate(static_cast<double>(edges.entries()) * kWidth * sizeof(float),
                              [&] { device.aggregate({&edges, matrix_of(in), matrix_of(out)}); });
  rank.copies = {rate(static_cast<double>(bytes), [&] { gpu.download(host.get(), matrix_of(in).data, bytes); }),
                 rate(static_cast<double>(bytes), [&] { gpu.upload(matrix_of(out).data, host.get(), bytes); }),
                 kCopyLatencySeconds};
  return rank;
}

}  // namespace graft
