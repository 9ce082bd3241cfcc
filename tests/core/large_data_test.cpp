#include <gmock/gmock.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <sstream>

#include "core/src/io/paged_memory.hpp"
#include "core/src/util/archive.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/phase_progress.hpp"

namespace graft::test {
namespace {

TEST(Differences, GiveBackIntegersOfAnySize) {
  for (std::uint64_t round = 0; round < 50; ++round) {
    std::vector<std::int64_t> wide(round * round * 3);
    std::vector<std::int32_t> small(wide.size());
    for (std::size_t at = 0; at < wide.size(); ++at) {
      wide[at] = static_cast<std::int64_t>(mix(round, at)) / (std::int64_t{1} << (mix(at, round) % 63));
      small[at] = static_cast<std::int32_t>(wide[at]);
    }
    const std::string bytes = serialize(wide, Integers::as_differences);
    EXPECT_EQ(deserialize<decltype(wide)>(bytes, Integers::as_differences), wide);
    EXPECT_EQ(deserialize<decltype(small)>(serialize(small, Integers::as_differences), Integers::as_differences),
              small);
    EXPECT_THROW(deserialize<decltype(wide)>(bytes.substr(0, bytes.size() - 1), Integers::as_differences),
                 std::runtime_error);
  }
}

TEST(Differences, TakeAByteForEachOfNeighbours) {
  std::vector<std::int64_t> values(10'000);
  std::iota(values.begin(), values.end(), 1'000'000);
  EXPECT_LT(serialize(values, Integers::as_differences).size(), values.size() + 16);
}

TEST(PagedMemory, KeepsTheValuesAndTheirNeighboursAndEndsAsPlainMemory) {
  for (const std::size_t count : {0, 7, 1024, 3000, 100'000}) {
    std::vector<int> values(count + 2);
    std::iota(values.begin(), values.end(), 1);
    {
      PagedMemory paged;
      paged.add(std::as_bytes(std::span(values).subspan(1, count)));
      EXPECT_TRUE(std::ranges::equal(values, std::views::iota(1, static_cast<int>(count) + 3)));
    }
    EXPECT_EQ(values.front() + values.back(), count + 3);
    std::ranges::fill(values, 5);
    EXPECT_EQ(std::ranges::count(values, 5), count + 2);
  }
}

TEST(PhaseProgress, TellsOfALongPhaseAloneAndNotTooOften) {
  std::ostringstream log;
  const std::shared_ptr<spdlog::logger> former = spdlog::default_logger();
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("test", std::make_shared<spdlog::sinks::ostream_sink_mt>(log)));
  PhaseProgress("quick", 4, 1000).advance();
  PhaseProgress slow("slow", 4, 0);
  slow.advance();
  slow.advance();
  spdlog::set_default_logger(former);

  EXPECT_THAT(log.str(), ::testing::ContainsRegex("slow: 25% done, about [0-9]+ s left"));
  EXPECT_EQ(std::ranges::count(log.str(), '\n'), 1);
}

}  // namespace
}  // namespace graft::test
