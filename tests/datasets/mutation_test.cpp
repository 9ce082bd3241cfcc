#include "tests/fuzz/read_anything.hpp"
#include "tests/support/files.hpp"
#include "tests/support/reference.hpp"

namespace graft::test {
namespace {

using DamagedFiles = WithFolder;

TEST_F(DamagedFiles, AreReadOrRefusedAndNothingElse) {
  const std::vector<std::string> pieces{"",  ",", ";",    "\"",  "\n",         "\r", " ",    "#",   "-",
                                        "0", "9", "1e99", "nan", "4294967296", "[",  "\xff", {'\0'}};
  Random random(5);
  for (const std::string& sample : sample_inputs()) {
    SCOPED_TRACE(static_cast<int>(sample.front()));
    EXPECT_TRUE(read_anything(sample, folder()));
    int refused = 0;
    for (int round = 0; round < 200; ++round) {
      std::string input = sample;
      for (int changes = draw(random, 1, 3); changes > 0; --changes)
        input.replace(draw(random, 1, count_of(input) - 1), draw(random, 0, 3),
                      pieces[draw(random, 0, count_of(pieces) - 1)]);
      EXPECT_NO_THROW(refused += read_anything(input, folder()) ? 0 : 1) << testing::PrintToString(input);
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace
}  // namespace graft::test
