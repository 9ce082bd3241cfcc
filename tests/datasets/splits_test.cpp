#include <cmath>
#include <random>

#include "datasets/src/readers/load_dataset.hpp"
#include "tests/support/datasets.hpp"

namespace graft::test {
namespace {

using testing::HasSubstr;
using Keys = std::vector<std::string>;

class Splits : public WithDataset {
 protected:
  DatasetOptions table(const std::string& rows, const Keys& keys, const std::string& header = "id,label,f") {
    return place({{"nodes.csv", header + "\n" + rows}, {"edges.csv", "source,target"}}, keys);
  }
  Dataset load(const std::string& rows, const Keys& keys) { return load_dataset(table(rows, keys), Requires::labels); }
  std::string messages(const std::string& rows, const Keys& keys, const std::string& header = "id,label,f") {
    const DatasetOptions options = table(rows, keys, header);
    return messages_of([&] { load_dataset(options, Requires::labels); });
  }
};

TEST_F(Splits, TheShuffledDrawIsThatOfTheFirstRelease) {
  std::string rows;
  for (int row = 0; row < 12; ++row) rows += fmt::format("v{},{},1\n", row, row % 2);
  EXPECT_THAT(load(rows, {"split.method=shuffled"}).splits, testing::ElementsAre(2, 2, 1, 2, 4, 1, 4, 1, 1, 1, 1, 1));
}

TEST_F(Splits, StratifiedGivesEachSplitItsShareOfEachClass) {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    const std::array<int, 4> sizes{3, 3 + static_cast<int>(random() % 5), static_cast<int>(10 + (random() % 50)), 200};
    std::string rows;
    for (std::size_t kind = 0; kind < sizes.size(); ++kind) {
      for (int i = 0; i < sizes[kind]; ++i) rows += fmt::format("v{},{},1\n", rows.size(), kind);
    }
    const Dataset dataset = load(rows, {"split.method=stratified", fmt::format("split.seed={}", round)});
    for (const Split split : kSplits) {
      for (std::size_t kind = 0; kind < sizes.size(); ++kind) {
        EXPECT_GE(dataset.info.class_sizes[split][kind], 1);
        EXPECT_NEAR(dataset.info.class_sizes[split][kind], (split == kTrain ? 0.6 : 0.2) * sizes[kind], 1);
      }
    }
    EXPECT_EQ(load(rows, {"split={method: stratified, train: 0.8}"}).info.split_sizes[kTest], 0);
  }
}

TEST_F(Splits, StratifiedSpreadsRareLabelsAndLargeTargets) {
  std::string labels;
  std::string targets;
  for (int row = 0; row < 100; ++row) {
    labels += fmt::format("{},{},1\n", row, row < 3 ? "common|rare" : "common");
    targets += fmt::format("{},{},1\n", row, row + 0.5);
  }
  const Dataset labelled = load(labels, {"task=multilabel", "split.method=stratified"});
  for (const Split split : kSplits) EXPECT_EQ(labelled.info.class_sizes[split][1], 1);
  const std::vector<SplitBits> splits = load(targets, {"split.method=stratified"}).splits;
  for (auto tenth = splits.begin(); tenth != splits.end(); tenth += 10)
    EXPECT_EQ(std::count(tenth, tenth + 10, bit_of(kTest)), 2);
}

TEST_F(Splits, TheDefaultDrawNeverMovesAVertexAsTheGraphGrowsOrIsReordered) {
  std::vector<int> ids(4000);
  std::iota(ids.begin(), ids.end(), 0);
  const auto splits_by_id = [&](std::span<const int> some, const char* seed) {
    std::string rows;
    for (const int id : some) rows += fmt::format("{},{},1\n", id, id % 3);
    const Dataset dataset = load(rows, {seed});
    EXPECT_EQ(dataset.splits, load(rows, {"split.method=by_id", seed}).splits);
    EXPECT_NEAR(dataset.info.split_sizes[kTrain], 0.6 * some.size(), 0.04 * some.size());
    EXPECT_NEAR(dataset.info.split_sizes[kTest], 0.2 * some.size(), 0.04 * some.size());
    std::map<std::string, SplitBits> splits;
    for (Index vertex = 0; vertex < dataset.info.vertices; ++vertex)
      splits[dataset.id_of(vertex)] = dataset.splits[vertex];
    return splits;
  };
  const auto before = splits_by_id(std::span(ids).first(2000), "split.seed=0");
  EXPECT_NE(before, splits_by_id(std::span(ids).first(2000), "split.seed=1"));
  std::ranges::shuffle(ids, std::mt19937(1));
  const auto after = splits_by_id(ids, "split.seed=0");
  for (const auto& [id, split] : before) ASSERT_EQ(after.at(id), split) << id;
}

TEST_F(Splits, OneThatCannotDoItsJobIsNamed) {
  EXPECT_THAT(
      messages("a,x,1,1,1,0\nb,y,1,1,0,1\nc,x,1,0,0,1\nd,y,1,0,1,0\n", {}, "id,label,f,train_mask,val_mask,test_mask"),
      AllOf(HasSubstr("error"), HasSubstr("such as 'a', are in both the training and the validation split")));
  const std::string header = "id,label,f,split";
  const std::string sound = "a,x,1,train\nb,y,1,train\nc,x,1,val\nd,y,1,val\n";
  EXPECT_THAT(messages(sound, {}, header), testing::Not(HasSubstr("split")));
  EXPECT_THAT(messages(sound + "e,z,1,val\n", {}, header),
              HasSubstr("the training split has no vertex of the classes 'z'"));
  EXPECT_THAT(messages(sound + "e,x,1,test\n", {}, header),
              HasSubstr("the test split has no vertex of the classes 'y'"));
  EXPECT_THAT(messages(sound, {"split.method=by_id"}, header),
              AllOf(HasSubstr("error"), HasSubstr("the files have one")));
  EXPECT_THAT(messages("a,x,1\nb,y,1\n", {"split.method=shuffled"}), HasSubstr("the drawn test split is empty"));
  EXPECT_THAT(messages("a,x,1\nb,y,1\n", {"split.pick=3"}), HasSubstr("do not hold several splits"));
}

}  // namespace
}  // namespace graft::test
