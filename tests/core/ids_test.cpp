#include <gmock/gmock.h>

#include <type_traits>

#include "core/src/graph/ids.hpp"
#include "core/src/util/invariant.hpp"

namespace graft::test {
namespace {

template <class To, class... From>
constexpr bool kIsMadeFromNone = (!std::is_convertible_v<From, To> && ...);

static_assert(kIsMadeFromNone<Rank, int, LocalRow, GlobalId>);
static_assert(kIsMadeFromNone<LocalRow, int, Rank, GlobalId>);
static_assert(kIsMadeFromNone<GlobalId, int, Rank, LocalRow>);

TEST(Invariant, ABrokenOneSaysWhereAndWhat) {
  EXPECT_THAT([] { assert_invariant(false, "two is three"); },
              testing::ThrowsMessage<std::logic_error>(testing::ContainsRegex("ids_test.cpp:.*two is three")));
}

}  // namespace
}  // namespace graft::test
