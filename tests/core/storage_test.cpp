#include <sys/mman.h>

#include <array>

#include "core/src/graph/csr.hpp"
#include "core/src/io/array_file.hpp"
#include "core/src/io/safetensors.hpp"
#include "core/src/util/buffer.hpp"
#include "tests/support/files.hpp"
#include "tests/support/reference.hpp"

namespace graft::test {
namespace {

using Storage = WithFolder;

std::vector<double> read_all(const std::filesystem::path& path) {
  ArrayFile file(open_file(path));
  std::vector<double> values(file.size());
  file.read(0, std::span(values));
  return values;
}

/// Every truncation of a file is refused, and no change of a byte leads to anything but a result or an InputError.
void expect_robust(const std::filesystem::path& path, const auto& read) {
  const std::string whole = read_file(path);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    write_file(path, whole.substr(0, size));
    EXPECT_THROW(read(path), InputError) << size;
  }
  Random random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = whole;
    damaged[draw(random, 0, count_of(whole) - 1)] =
        static_cast<char>(chance(random, 0.5) ? draw(random, 0, 255) : draw(random, '(', ':'));
    write_file(path, damaged);
    try {
      read(path);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST_F(Storage, ArraysRoundTripAndDamageIsRefused) {
  const std::vector<std::int16_t> values{1, -2, 3, 4, 5, 600};
  write_array(folder() / "a.npy", 'i', {2, 3}, values);
  EXPECT_THAT(read_all(folder() / "a.npy"), testing::ElementsAre(1, -2, 3, 4, 5, 600));
  expect_robust(folder() / "a.npy", read_all);
}

TEST_F(Storage, AHeaderThatClaimsTooMuchIsRefusedBeforeAllocating) {
  for (const std::int64_t extent : {std::int64_t{1} << 20, std::int64_t{1} << 40}) {
    write_array(folder() / "a.npy", 'f', {extent, extent}, std::vector<float>());
    EXPECT_THAT([&] { read_all(folder() / "a.npy"); }, refuses("truncated"));
  }
}

TEST_F(Storage, TensorsRoundTripAndDamageIsRefused) {
  const std::vector<NamedTensor> tensors{{"a.bias", {2}, {1, 2}}, {"a.weight", {2, 1}, {3, -4}}};
  write_safetensors(folder() / "w", {tensors});
  EXPECT_EQ(serialize(read_safetensors(folder() / "w").tensors), serialize(tensors));
  expect_robust(folder() / "w", read_safetensors);
}

TEST(Pool, ReusesABlockOfSimilarSizeAndNeverOneInUse) {
  constexpr std::size_t kSize = 8 << 20;
  pool_trim();
  auto first = make_buffer<char>(kSize);
  const char* address = first.get();
  const auto second = make_buffer<char>(kSize);
  EXPECT_NE(second.get(), address);
  first.reset();
  EXPECT_NE(make_buffer<char>(kSize / 16).get(), address);
  EXPECT_EQ(make_buffer<char>(kSize - 1000).get(), address);
}

TEST(Patterns, SymmetrizingDropsLoopsAndRepeats) {
  const Csr graph{{0, 2, 3, 4, 4}, {0, 1, 0, 1}};
  EXPECT_EQ(symmetrize(graph), (Csr{{0, 1, 3, 4, 4}, {1, 0, 2, 1}}));
  EXPECT_EQ(transpose(graph, 4), (Csr{{0, 2, 4, 4, 4}, {0, 1, 0, 2}}));
  EXPECT_EQ(induce(graph, std::vector{2, 1}), (Csr{{0, 1, 1}, {1}}));
}

TEST(Pool, AThriftyOneGivesBackWhatAnotherSizeCannotUse) {
  constexpr std::size_t kBytes = 8 << 20;
  const auto is_mapped = [](void* data) { return msync(data, 1, MS_ASYNC) == 0; };
  for (const bool thrifty : {false, true}) {
    pool_trim();
    pool_set_thrifty(thrifty);
    char* const large = make_buffer<char>(2 * kBytes).release();
    pool_release(large);
    const Buffer<char> smaller = make_buffer<char>(kBytes);
    EXPECT_EQ(smaller.get(), large);
    EXPECT_EQ(is_mapped(large + kBytes), !thrifty);
  }
  pool_set_thrifty(false);
}

}  // namespace
}  // namespace graft::test
