#include "core/src/io/output_folder.hpp"

#include "core/src/io/safetensors.hpp"
#include "tests/support/files.hpp"

namespace graft::test {
namespace {

using testing::ElementsAre;

class Results : public WithFolder {
 protected:
  void publish(const std::map<std::string, std::string>& files) const {
    OutputFolder out(folder());
    const std::filesystem::path staged = out.stage();
    for (const auto& [name, content] : files) write_file(staged / name, content);
    out.publish("predict");
  }
};

TEST_F(Results, ReplaceAndRemoveOnlyWhatWasRecorded) {
  write("notes.txt", "the user's");
  publish({{"a.csv", "1"}, {"b.csv", "1"}, {"c.csv", "1"}});
  write("c.csv", "edited by the user");
  publish({{"a.csv", "2"}});
  EXPECT_THAT(list_folder(folder()), ElementsAre("a.csv", "c.csv", "notes.txt"));
  for (const char* name : {"notes.txt", "c.csv"})
    EXPECT_THAT([&] { publish({{"a.csv", "3"}, {name, "3"}}); },
                refuses("not one that Graft is known to have written"));
  EXPECT_EQ(read_file(folder() / "a.csv"), "2");
}

TEST_F(Results, StayUntilTheirSuccessorsAreWhole) {
  publish({{"a.csv", "1"}});
  write_file(OutputFolder(folder()).stage() / "a.csv", "never published");
  EXPECT_EQ(read_file(folder() / "a.csv"), "1");
}

TEST_F(Results, ThatAJobReadsAreKept) {
  publish({{"a.csv", "1"}});
  OutputFolder out(folder());
  out.keep(folder() / "a.csv");
  out.remove("a.csv");
  EXPECT_THAT(list_folder(folder()), ElementsAre("a.csv"));
}

TEST_F(Results, HaveOneWriterAtATime) {
  const OutputFolder first(folder());
  EXPECT_THROW(OutputFolder{folder()}, InputError);
}

TEST_F(Results, HoldNotesThatAreTooLongForAHeader) {
  const TensorFile file{{{"w", {2}, {1, 2}}}, {{"graft", std::string(40 << 20, '"')}, {"short", "text"}}};
  write_safetensors(folder() / "w.safetensors", file);
  const TensorFile read = read_safetensors(folder() / "w.safetensors");
  EXPECT_TRUE(read.metadata.at("graft") == file.metadata.at("graft"));
  EXPECT_EQ(read.metadata.at("short"), "text");
  ASSERT_EQ(read.tensors.size(), 1U);
  EXPECT_THAT(read.tensors.front().values, ElementsAre(1, 2));
}

}  // namespace
}  // namespace graft::test
