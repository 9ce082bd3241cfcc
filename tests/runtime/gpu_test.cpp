#include <gmock/gmock.h>
#include <sys/mman.h>

#include <algorithm>
#include <numeric>

#include "runtime/src/device/device_choice.hpp"
#include "runtime/src/device/gpu/kernels.hpp"
#include "runtime/src/device/gpu/self_test.hpp"
#include "tests/support/files.hpp"

namespace graft::test {
namespace {

using testing::ElementsAre;
using enum DeviceWish;

TEST(EmulatedGpu, EveryKernelMatchesTheProcessors) {
  EXPECT_THAT(test_kernels(*make_gpu_device({.id = "test", .emulated = true}), true), testing::IsEmpty());
}

TEST(EmulatedGpu, CopiesOfStructureBelongToOneDevice) {
  const std::unique_ptr<Device> gpu = make_gpu_device({.id = "test", .emulated = true});
  float value = 1;
  const ConstMatrix structure{&value, 1, 1};
  EXPECT_EQ(*gpu->resident(structure).data, 1);

  value = 2;  // as if another structure had come to lie at its address
  EXPECT_EQ(*gpu->sibling()->resident(structure).data, 2);
  EXPECT_THROW(gpu->resident(structure), std::logic_error);
}

TEST(RealGpu, EveryKernelMatchesTheProcessors) {
  const std::vector<GpuInfo> gpus = list_cuda_gpus();
  if (gpus.empty()) GTEST_SKIP() << "no GPU";
  for (const GpuInfo& gpu : gpus)
    EXPECT_THAT(test_kernels(*make_gpu_device(gpu), true), testing::IsEmpty()) << gpu.name;
}

TEST(Pieces, CoverEachEdgeOfAHubOnce) {
  Csr graph;
  for (const int degree : {0, 255, 256, 257, 3, 512, 513, 5000}) {
    graph.columns.resize(graph.entries() + degree);
    graph.end_row();
  }
  const gpu::Pieces cut(graph);
  std::vector<int> uses(graph.entries());
  for (const auto& [first, row] : cut.pieces) {
    for (std::int64_t entry = first; entry < std::min(first + gpu::kPieceEdges, graph.offsets[row + 1]); ++entry)
      ++uses[entry];
  }
  for (Index row = 0; row < graph.rows(); ++row) {
    EXPECT_THAT(std::span(uses).subspan(graph.offsets[row], graph.degree(row)),
                testing::Each(graph.degree(row) > gpu::kPieceEdges ? 1 : 0));
  }
  EXPECT_EQ(cut.hubs.size(), 4);
}

/// Zeros that take memory only where they are written.
template <class T>
std::shared_ptr<T> untouched(std::size_t count) {
  void* data =
      mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<T*>(data), [count](T* values) { munmap(values, count * sizeof(T)); }};
}

TEST(Kernels, IndexPastTwoToThe31) {
  constexpr std::int64_t kWidth = 1025;  // odd, so that the count of threads passes the limit too
  constexpr Index kRows = 1 << 21;
  constexpr std::int64_t kFirstEntry = (std::int64_t{1} << 31) + 5;
  const auto in = untouched<float>(kRows * kWidth);
  const auto out = untouched<float>(kRows * kWidth);
  const auto columns = untouched<Index>(kFirstEntry + 2);
  const auto offsets = untouched<std::int64_t>(kRows + 1);
  const Matrix sources{in.get(), kRows, kWidth};
  const Matrix targets{out.get(), kRows, kWidth};
  std::iota(sources.row(kRows - 2), sources.row(kRows), 0.0F);
  std::iota(columns.get() + kFirstEntry, columns.get() + kFirstEntry + 2, kRows - 2);
  offsets.get()[kRows - 1] = kFirstEntry;
  offsets.get()[kRows] = kFirstEntry + 2;

  const auto run_last_row = [](const auto& kernel) {
    for (std::int64_t thread = std::max<std::int64_t>(0, kernel.threads() - kWidth); thread < kernel.threads();
         ++thread)
      kernel(thread);
  };
  gpu::launch_kernels(gpu::Sum{{offsets.get(), columns.get(), kRows}, sources, targets}, run_last_row);
  gpu::launch_kernels(gpu::Activate{.bias = sources.row(kRows - 2), .in = targets, .out = targets}, run_last_row);
  for (std::int64_t column = 0; column < kWidth; ++column)
    EXPECT_EQ(targets.row(kRows - 1)[column], (3 * column) + kWidth);
}

std::vector<int> gpus_for(const std::vector<DeviceWish>& wishes, const std::vector<DeviceOffer>& offers) {
  std::vector<int> indices;
  for (const std::optional<GpuInfo>& gpu : choose_devices(wishes, offers).gpus)
    indices.push_back(gpu ? gpu->index : -1);
  return indices;
}

TEST(DeviceChoice, RanksOnAHostShareOutItsGpus) {
  const DeviceOffer two{"a", true, {{0, "x"}, {1, "y"}}};
  const DeviceOffer other{"b", true, {{0, "z"}}};
  EXPECT_THAT(gpus_for({automatic}, {two, other, two, two, {"c"}}), ElementsAre(0, 0, 1, -1, -1));
  EXPECT_THAT(gpus_for({cuda}, {two, two, two}), ElementsAre(0, 1, 0));
  EXPECT_THAT(gpus_for({automatic, cpu, cuda}, {two, two, two}), ElementsAre(1, -1, 0));
}

TEST(DeviceChoice, AWishThatCannotBeMetNamesTheRankAndTheRemedy) {
  const DeviceOffer old{"b", true, {{0, "z", "K80", "it is too old"}}};
  EXPECT_THAT([&] { gpus_for({cpu, cuda}, {old, old}); }, refuses("rank 1 on b cannot drive its K80: it is too old"));
  EXPECT_THAT([&] { gpus_for({cuda}, {{"a", false}}); }, refuses("./dev build cuda"));
  EXPECT_THAT([&] { gpus_for({cuda}, {{"a", true}}); }, refuses("CUDA_VISIBLE_DEVICES"));
  EXPECT_THAT([&] { gpus_for({cpu, cpu}, {old}); }, refuses("2 entries"));
  EXPECT_EQ(choose_devices(std::vector{automatic}, std::vector{old}).warnings.size(), 1);
}

}  // namespace
}  // namespace graft::test
