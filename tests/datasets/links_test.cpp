#include <random>
#include <set>

#include "core/src/util/permutation.hpp"
#include "tests/support/datasets.hpp"

namespace graft::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Keys = std::vector<std::string>;

class LinkData : public WithDataset {
 protected:
  Dataset load(const Files& files, Keys keys = {}) {
    keys.emplace_back("task=link");
    return load_dataset(place(files, keys), Requires::labels);
  }
  std::string messages(const Files& files, Keys keys = {}) {
    keys.emplace_back("task=link");
    const DatasetOptions options = place(files, keys);
    return messages_of([&] { load_dataset(options, Requires::labels); });
  }
};

std::vector<std::string> named(const Dataset& dataset, Split split) {
  std::vector<std::string> names;
  for (const Pair& pair : dataset.links.positives.at(split))
    names.push_back(dataset.id_of(pair.source) + ">" + dataset.id_of(pair.target));
  return names;
}

/// With repeats, reverses and self loops, and a time for each row.
std::string tangled_edges(std::uint32_t seed) {
  std::mt19937 random(seed);
  std::string rows = "source,target,day\n";
  for (int row = 0; row < 300; ++row) {
    const auto source = random() % 60;
    const auto target = random() % 60;
    rows += fmt::format("{},{},{}\n", source, target, random() % 1000);
    if (random() % 3 == 0) rows += fmt::format("{},{},{}\n", source, target, random() % 1000);
    if (random() % 3 == 0) rows += fmt::format("{},{},{}\n", target, source, random() % 1000);
  }
  return rows;
}

TEST_F(LinkData, NoHeldOutEdgeItsReverseOrItsRepeatCarriesMessagesOrIsTrainedOn) {
  for (std::uint32_t seed = 0; seed < 4; ++seed) {
    for (const Keys& keys : {Keys{}, Keys{"undirected=true"}, Keys{"split.method=by_id"}, Keys{"columns.time=day"},
                             Keys{"columns.time=day", "undirected=true"}}) {
      const Dataset dataset = load({{"edges.csv", tangled_edges(seed)}}, keys);
      const Links& links = dataset.links;
      std::map<std::pair<Index, Index>, Split> split_of;
      for (const Split split : kSplits) {
        EXPECT_GT(links.positives.at(split).size(), 10U);
        for (const auto& [source, target, relation] : links.positives.at(split)) {
          EXPECT_EQ(split_of.emplace(std::minmax(source, target), split).first->second, split);
          EXPECT_EQ(dataset.graph.find(target, source) >= 0, split == kTrain);
          EXPECT_TRUE(split == kTrain || dataset.graph.find(source, target) < 0);
        }
      }
      for (const Split split : {kValidation, kTest}) {
        EXPECT_EQ(links.negatives.at(split).size(), links.positives.at(split).size());
        for (const auto& [source, target, relation] : links.negatives.at(split))
          EXPECT_FALSE(source == target || split_of.contains(std::minmax(source, target)));
      }
    }
  }
}

TEST_F(LinkData, SplitsComeFromFilesAColumnOrTimes) {
  const std::vector<std::pair<Files, Keys>> ways{
      {{{"train.csv", "source,target\na,b\nb,c\nc,d\n"},
        {"valid.csv", "source,target\nd,e\n"},
        {"test.csv", "source,target\ne,a\n"}},
       {}},
      {{{"edges.csv", "source,target,Split\na,b,train\nb,c,TRAIN\nc,d,train\nd,e,valid\ne,a,test\n"}}, {}},
      {{{"edges.csv",
         "source;target;on\r\na;b;2020-01-03\r\nb;c;2019-05-01\r\nc;d;2020-01-03\r\nd;e;2021-01-01\r\ne;a;2022-01-"
         "01\r\n"}},
       {"columns.time=on", "split.train=0.6", "split.val=0.2"}}};
  for (const auto& [files, keys] : ways) {
    const Dataset dataset = load(files, keys);
    EXPECT_THAT(named(dataset, kTrain), ElementsAre("a>b", "b>c", "c>d"));
    EXPECT_THAT(named(dataset, kValidation), ElementsAre("d>e"));
    EXPECT_THAT(named(dataset, kTest), ElementsAre("e>a"));
    EXPECT_EQ(dataset.graph.columns.size(), 3U);
  }
}

TEST_F(LinkData, UsersAndItemsKeepTheirOverlappingIdsApart) {
  for (const Files& files :
       {Files{{"train.txt", "0 0 1 4\n1 1 2\n2 3\n"}, {"test.txt", "0 2\n2 0\n"}},
        Files{{"train.csv", "user,item\n0,0\n0,1\n0,4\n1,1\n1,2\n2,3\n"}, {"test.csv", "user,item\n0,2\n2,0\n"}}}) {
    const Dataset dataset = load(files);
    EXPECT_EQ(dataset.info.vertices, 8);
    EXPECT_EQ(dataset.graph.columns.size(), 12U);
    EXPECT_THAT(named(dataset, kTest), ElementsAre("source:0>target:2", "source:2>target:0"));
    for (const Pair& pair : dataset.links.negatives[kTest]) {
      EXPECT_THAT(dataset.id_of(pair.source), HasSubstr("source:"));
      EXPECT_THAT(dataset.id_of(pair.target), HasSubstr("target:"));
    }
  }
}

TEST_F(LinkData, BadInputIsNamed) {
  const std::string chain = "source,target\na,b\nb,c\nc,d\nd,e\n";
  EXPECT_THAT(messages({{"train.csv", chain}, {"test.csv", "source,target\nb,c\n"}}),
              AllOf(HasSubstr("test.csv"), HasSubstr("the splits overlap")));
  EXPECT_THAT(messages({{"train.csv", chain}, {"test.csv", "source,target\nc,b\n"}}, {"undirected=true"}),
              HasSubstr("the splits overlap"));
  EXPECT_THAT(
      messages({{"nodes.csv", "id\na\nb\nc\nd\ne\n"}, {"train.csv", chain}, {"test.csv", "source,target\na,z\n"}}),
      AllOf(HasSubstr("error"), HasSubstr("test.csv:2"), HasSubstr("z")));
  EXPECT_THAT(messages({{"edges.csv", "source,target\na,a\nb,b\n"}}), HasSubstr("is left to train on"));
  EXPECT_THAT(messages({{"edges.csv", "source,target\na,b\nb,c\nc,a\n"}}), HasSubstr("too dense"));
  EXPECT_THAT(messages({{"edges.csv", "source,target,t\na,b,1\nb,c,soon\n"}}, {"columns.time=t"}),
              AllOf(HasSubstr("edges.csv:3"), HasSubstr("a date")));
}

TEST(Permutation, TakesEachNumberOnce) {
  for (const std::int64_t size : {1, 2, 3, 17, 64, 1000}) {
    const Permutation order(size, size);
    std::set<std::int64_t> seen;
    for (std::int64_t at = 0; at < size; ++at) seen.insert(order(at));
    EXPECT_EQ(std::ssize(seen), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

}  // namespace
}  // namespace graft::test
