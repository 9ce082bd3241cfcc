#include "core/src/config/recorded_keys.hpp"
#include "core/src/config/config_file.hpp"
#include "tests/support/files.hpp"

namespace graft::test {
namespace {

using testing::HasSubstr;
using Overrides = std::vector<std::string>;

class InheritedKeys : public WithFolder {
 protected:
  static Overrides types() { return {"gcn", "sage"}; }
  Config job(const Overrides& overrides) const { return read_config(folder(), overrides, types()); }
  Config inherit(const Overrides& trained, const Overrides& given) const {
    Config config = job(given);
    config.model.init_from = "w";
    inherit_keys(config, record_keys(job(trained)), types());
    return config;
  }
  std::string messages(const Overrides& trained, const Overrides& given) const {
    return messages_of([&] { inherit(trained, given); });
  }
};

TEST_F(InheritedKeys, AllKeysOfTheModelAndTheDatasetAreRecordedButThoseThatCannotChangeAPrediction) {
  const RecordedKeys recorded = record_keys({});
  for (const auto& [key, value] : in_brief({})) {
    const bool is_exempt = key == "dataset.path" || key == "model.init_from" || key.ends_with("dropout") ||
                           key.starts_with("dataset.generate.");
    const bool shapes_the_result = key.starts_with("model.") || key.starts_with("dataset.") || key == "link.decoder";
    EXPECT_EQ(recorded.contains(key), shapes_the_result && !is_exempt) << key;
  }
}

TEST_F(InheritedKeys, AJobThatGivesNothingGetsThemAll) {
  write("my: shops.csv", "");
  const Overrides trained{
      "model={type: sage, layers: 5, residual: true, norm: batch, options: {alpha: 0.5, mode: 'a: b'}}",
      "dataset={undirected: true, edge_weights: false, unlabelled: ['?', ''], merge_weights: max}",
      "dataset.columns={id: 'null', label: [p, q], weight: 3}",
      "dataset.nodes='" + (folder() / "my: shops.csv").string() + "'"};
  EXPECT_EQ(record_keys(inherit(trained, {})), record_keys(job(trained)));
  EXPECT_EQ(inherit(trained, {}).dataset.nodes, folder() / "my: shops.csv");
  EXPECT_EQ(messages(trained, trained), "");
  EXPECT_EQ(inherit({"dataset.nodes=/elsewhere/other.csv"}, {}).dataset.nodes, "");
}

TEST_F(InheritedKeys, AContradictionIsAnErrorOfTheModelAndAWarningOfTheDataset) {
  EXPECT_THAT(messages({"model.layers=6"}, {"model.layers=2"}),
              HasSubstr("error: w: model.layers is 6 in these weights and 2 in this job"));
  EXPECT_THAT(messages({}, {"model.residual=yes"}),
              HasSubstr("error: w: model.residual is false in these weights and true"));
  EXPECT_THAT(messages({"model.options.a=1"}, {"model.options.a=2"}),
              HasSubstr("error: w: model.options.a is 1 in these weights and 2"));
  EXPECT_THAT(messages({}, {"model.options.a=2"}), HasSubstr("model.options.a is not set"));
  EXPECT_THAT(messages({"dataset.undirected=true"}, {"dataset.undirected=false"}),
              HasSubstr("warning: w: dataset.undirected is true in these weights and false"));
  EXPECT_EQ(inherit({"dataset.undirected=true"}, {"dataset.undirected=false"}).dataset.undirected, Undirected::off);
  EXPECT_THAT(messages({"dataset.columns.weight=a"}, {"dataset.columns.weight=b"}),
              HasSubstr("warning: w: dataset.columns.weight is a"));

  EXPECT_EQ(messages({"model.options={a: 0.50, b: yes, c: 1}"}, {"model.options={a: 5e-1, b: true}"}), "");
  EXPECT_EQ(messages({"model.dropout=0.1"}, {"model.dropout=0.2", "dataset.text.separator=tab", "train.lr=1"}), "");
}

TEST_F(InheritedKeys, ARecordOfAnotherProgramIsRefused) {
  Config config = job({});
  EXPECT_THAT([&] { inherit_keys(config, {{"model.type", "gcn"}, {"model.novelty", "1"}}, types()); },
              refuses("use a newer Graft"));
  EXPECT_THAT([&] { inherit_keys(config, {{"model.type", "mine"}}, types()); },
              refuses("'mine', which this program lacks"));
}

}  // namespace
}  // namespace graft::test
