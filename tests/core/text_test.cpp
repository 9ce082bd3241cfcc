#include <gmock/gmock.h>

#include <numeric>

#include "core/src/io/byte_source.hpp"
#include "core/src/util/text.hpp"

namespace graft::test {
namespace {

TEST(Text, NamesStayTextInASpreadsheetAndInAPage) {
  for (const char* plain : {"007", "-5", "+1e3", "a b", "a-b"}) EXPECT_EQ(csv_cell(plain), plain);
  for (const std::string formula : {"=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"})
    EXPECT_EQ(csv_cell(formula), "\"'" + formula + "\"");
  EXPECT_EQ(csv_cell("a,\"b\"\n"), "\"a,\"\"b\"\"\n\"");
  EXPECT_EQ(escape_html("<a href='x'>&\""), "&#60;a href=&#39;x&#39;&#62;&#38;&#34;");
  EXPECT_EQ(quote("a\033[2J\nb"), "'a [2J b'");
}

TEST(Spool, GivesBackWhatItGotInMemoryAndOnDisk) {
  std::vector<std::int32_t> piece(1 << 18);
  for (const int pieces : {3, 70}) {
    Spool spool("numbers");
    for (int i = 0; i < pieces; ++i) {
      std::iota(piece.begin(), piece.end(), i * static_cast<int>(piece.size()));
      spool.append(std::as_bytes(std::span(piece)));
    }
    for (const std::int64_t first : {spool.size() / 4 - std::ssize(piece), std::int64_t{5}}) {
      spool.read(4 * first, std::as_writable_bytes(std::span(piece)));
      EXPECT_EQ(piece.front(), first);
      EXPECT_EQ(piece.back(), first + std::ssize(piece) - 1);
    }
  }
}

}  // namespace
}  // namespace graft::test
