#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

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
  for (const int index : {0, 1, 2})
    EXPECT_THAT(test_kernels(*make_gpu_device({.index = index, .emulated = true}), index == 2), testing::IsEmpty());
}

TEST(EmulatedGpu, CopiesOfStructureBelongToOneDevice) {
  const std::unique_ptr<Device> gpu = make_gpu_device({.id = "test", .emulated = true});
  float value = 1;
  const ConstMatrix structure{&value, 1, 1};
  EXPECT_EQ(*gpu->fetch(gpu->resident(structure))().data, 1);

  value = 2;  // as if another structure had come to lie at its address
  const std::unique_ptr<Device> other = gpu->sibling();
  EXPECT_EQ(*other->fetch(other->resident(structure))().data, 2);
  EXPECT_THROW(gpu->resident(structure), std::logic_error);
}

TEST(EmulatedGpu, RefusesAPointerOfTheWrongSideOrRange) {
  const std::unique_ptr<Device> device = make_gpu_device({.emulated = true});
  Gpu& gpu = *device->gpu();
  std::vector<float> on_host(8);
  const std::shared_ptr<float> pinned = gpu.pinned(8);
  const std::shared_ptr<float> on_gpu = device->allocate(8);
  float* const freed = device->allocate(8).get();
  const std::shared_ptr<float> elsewhere = make_gpu_device({.index = 1, .emulated = true})->allocate(8);
  const auto fails_with = [](const char* text) {
    return testing::ThrowsMessage<std::logic_error>(testing::HasSubstr(text));
  };
  const auto activate = [&](float* values, std::int64_t rows) {
    return [&, values, rows] { device->activate({.relu = true}, {values, rows, 2}, {values, rows, 2}); };
  };

  EXPECT_NO_THROW(activate(on_gpu.get(), 4)());
  EXPECT_THAT(activate(on_gpu.get(), 5), fails_with("8 bytes past the end"));
  EXPECT_THAT(activate(freed, 4), fails_with("freed"));
  for (float* foreign : {on_host.data(), pinned.get(), elsewhere.get()})
    EXPECT_THAT(activate(foreign, 4), fails_with("not this GPU's"));
  const std::vector<Index> rows{4};
  EXPECT_THAT([&] { device->gather_rows(rows, {on_gpu.get(), 4, 2}, {on_gpu.get(), 1, 2}); },
              fails_with("past the end"));
  EXPECT_THAT([&] { gpu.upload(on_gpu.get(), on_host.data(), 4); }, fails_with("pinned"));
  EXPECT_THAT([&] { gpu.download(pinned.get(), pinned.get(), 4); }, fails_with("not this GPU's"));
  gpu.wait();
}

TEST(EmulatedGpu, ItsMemoryIsOutOfTheHostsReach) {
  const std::shared_ptr<float> on_gpu = make_gpu_device({.emulated = true})->allocate(8);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(write(ends[1], on_gpu.get(), sizeof(float)), -1);  // where reading it here would crash
  EXPECT_EQ(errno, EFAULT);
  for (const int end : ends) close(end);
}

TEST(SumTuner, TimesTheFormsWithoutChangingTheResult) {
  constexpr Index kRows = 64;
  constexpr std::int64_t kWidth = 1024;
  Csr graph;
  for (Index row = 0; row < kRows; ++row) {
    graph.columns.resize(graph.entries() + 256, row);
    graph.end_row();
  }
  const std::vector<float> ones(kRows * kWidth, 1);
  const std::unique_ptr<Device> device = make_gpu_device({.emulated = true});
  const ConstMatrix in = device->resident({ones.data(), kRows, kWidth});
  const std::shared_ptr<float> values = device->allocate(kRows * kWidth);
  const Matrix out{values.get(), kRows, kWidth};

  device->activate({}, in, out);
  device->aggregate({.edges = &graph, .in = in, .out = out, .base = out});  // which must not run twice
  const Later<ConstMatrix> added = device->fetch(out);
  EXPECT_THAT(added().values(), testing::Each(257));
  device->aggregate({.edges = &graph, .in = in, .out = out});
  EXPECT_THAT(device->fetch(out)().values(), testing::Each(256));
}

TEST(DeviceChoice, CudaAwareIsBelievedOnlyIfMpiCannotBeAsked) {
  EXPECT_THAT([] { check_cuda_aware(Toggle::on, false); }, refuses("set the key to auto"));
  EXPECT_THAT(check_cuda_aware(Toggle::on, {}), testing::HasSubstr("cannot be asked"));
  EXPECT_EQ(check_cuda_aware(Toggle::on, true), "");
  EXPECT_EQ(check_cuda_aware(Toggle::automatic, false), "");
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
