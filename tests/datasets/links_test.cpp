#include <random>
#include <set>
#include <sstream>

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
    for (const char* key :
         {"undirected=false", "undirected=true", "split.method=by_id", "split.method=shuffled", "columns.time=day"}) {
      const Dataset dataset =
          load({{"edges.csv", tangled_edges(seed)}}, {"columns.time=none", "split.isolate=true", key});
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

TEST_F(LinkData, DatedEdgesAreSplitByTimeAndOnlyTheEarlierCarryMessages) {
  for (std::uint32_t seed = 0; seed < 4; ++seed) {
    const std::string table = tangled_edges(seed);
    const Dataset dataset = load({{"edges.csv", table}});
    std::map<int, std::set<std::string>> by_day;
    std::istringstream rows(table.substr(table.find('\n')));
    for (int source = 0, target = 0, day = 0; (((rows >> source).ignore() >> target).ignore() >> day);) {
      if (source != target) by_day[day].insert(fmt::format("{}>{}", source, target));
    }
    // Each split is the pairs of a run of days, and the last day of one comes before that of the next.
    auto day = by_day.begin();
    for (const Split split : kSplits) {
      const std::vector<std::string> names = named(dataset, split);
      const std::set<std::string> expected(names.begin(), names.end());
      std::set<std::string> found;
      for (; day != by_day.end() && found != expected; ++day) {
        std::ranges::includes(expected, day->second) ? found.merge(day->second) : found.clear();
      }
      EXPECT_EQ(found, expected);
      EXPECT_GT(expected.size(), 10U);
    }
    const std::vector<Pair>& trained = dataset.links.positives[kTrain];
    for (Index target = 0; target < dataset.graph.rows(); ++target) {
      for (const Index source : dataset.graph[target])
        EXPECT_TRUE(source == target || std::ranges::binary_search(trained, Pair{source, target}));
    }
  }
}

TEST_F(LinkData, TheTestSharesNoNegativeWithTheValidation) {
  for (int seed = 0; seed < 20; ++seed) {
    std::string ring = "source,target\n";
    for (int vertex = 0; vertex < 9; ++vertex)
      ring += fmt::format("{0},{1}\n{0},{2}\n", vertex, (vertex + 1) % 9, (vertex + 2) % 9);
    const Links links = load({{"edges.csv", ring}}, {"undirected=true", fmt::format("split.seed={}", seed)}).links;
    ASSERT_FALSE(links.negatives[kValidation].empty());
    for (const Pair& pair : links.negatives[kValidation]) {
      EXPECT_THAT(links.negatives[kTest],
                  testing::Not(testing::Contains(testing::AnyOf(pair, Pair{pair.target, pair.source}))));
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
