#include <regex>

#include "core/src/config/config.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/config/override_text.hpp"
#include "tests/support/files.hpp"

namespace graft::test {
namespace {

class ConfigFile : public WithFolder {
 protected:
  static std::vector<std::string> types() { return {"gcn", "sage"}; }
  Config read(const std::string& yaml, const std::vector<std::string>& overrides = {}) const {
    return read_config(write("job.yaml", yaml), overrides, types());
  }
};

constexpr const char* kLeast = "dataset:\n  path: data.npz\n";

TEST_F(ConfigFile, OverridesBeatTheFileAndTheFileBeatsTheDefaults) {
  const Config config = read(std::string(kLeast) + "model: {hidden: 16, layers: 3}\n",
                             {"model.layers=5", "model.layers=4", "train={lr: 1e-3}"});
  EXPECT_EQ(config.model.hidden, 16);
  EXPECT_EQ(config.model.layers, 4);
  EXPECT_EQ(config.train.lr, 1e-3);
  EXPECT_EQ(config.train.epochs, 200);
}

TEST_F(ConfigFile, PathsStartAtTheFileOrInAnOverrideAtTheWorkingDirectory) {
  EXPECT_EQ(read(kLeast).dataset.path, folder() / "data.npz");
  EXPECT_EQ(read(kLeast, {"dataset.path=other"}).dataset.path, std::filesystem::current_path() / "other");
  EXPECT_EQ(read(kLeast).output, std::filesystem::current_path() / "runs/job");
}

TEST_F(ConfigFile, TheResolvedFormReadsBackTheSame) {
  const std::string yaml =
      to_yaml(read(kLeast, {"train.lr=1e-5", "output='a: #b \"c\"'", "cluster=c.yaml", "model.type=sage"}));
  EXPECT_EQ(to_yaml(parse_config(yaml, types())), yaml);
  EXPECT_EQ(parse_config(yaml, types()).output.filename(), "a: #b \"c\"");
}

TEST_F(ConfigFile, SpellingsThatMeanTheSameReadTheSame) {
  const std::string clean =
      to_yaml(read(std::string(kLeast) + "model:\n  type: sage\n  hidden: 10\nplan:\n  relay: false\n"));
  EXPECT_EQ(to_yaml(read("\xEF\xBB\xBF# title\r\n---\r\ndataset:\r\n  path: data.npz\r\n\r\nmodel:\r\n  type: SAGE\r\n "
                         " hidden: 010\r\nplan:\r\n  relay: No\r\ntrain:\r\n")),
            clean);
  EXPECT_EQ(to_yaml(read("dataset.path: data.npz\nmodel: {type: 'sage', hidden: \"10\"}\nplan.relay: False")), clean);
}

TEST_F(ConfigFile, AnyLineEndsAndNoBreakSpacesReadTheSame) {
  const std::string yaml =
      "dataset:\n  path: data.npz  # here\n  columns:\n    ignore: [a, b]\n    label:\n      - c\n";
  const std::string clean = to_yaml(read(yaml));
  for (const char* line_end : {"\n", "\r\n", "\r"}) {
    for (const char* space : {" ", "\u00A0", "\u202F", "\u3000"}) {
      const std::string saved =
          std::regex_replace(std::regex_replace(yaml, std::regex("\n"), line_end), std::regex(" "), space);
      EXPECT_EQ(to_yaml(read(saved)), clean) << saved;
    }
  }
  EXPECT_EQ(read(kLeast + std::string("  columns: {id: shop\u00A0id}")).dataset.columns.id, "shop\u00A0id");
  EXPECT_THAT([&] { read("dataset:\r  path: a\r  pth: b\r"); }, refuses("job.yaml:3: unknown key"));
}

TEST_F(ConfigFile, AFileThatIsNoConfigurationIsCalledWhatItIs) {
  using namespace std::string_literals;
  const std::vector<std::array<std::string, 3>> files{
      {"graph.bin", "\x80\x04\x95\0\0"s, "Python pickle"},
      {"old.pkl", "(dp0\nS'a'\n", "Python pickle"},
      {"data.yaml", "PK\3\4\0\0data/data.pkl"s, "Python pickle"},
      {"book.xlsx", "PK\3\4\0\0[Content_Types].xml"s, "spreadsheet"},
      {"book.xls", "\xD0\xCF\x11\xE0\xA1", "spreadsheet"},
      {"part-0", "PAR1\x15\4", "Parquet"},
      {"g.xml", "\xEF\xBB\xBF<?xml version='1.0'?><graph/>", "this is XML"},
      {"g.xml", "<?xml version='1.0'?>\n<gexf>", "GEXF"},
      {"g.gml", "Creator \"me\"\r\ngraph\r\n[\r\n", "GML"},
      {"g.net", "*Vertices 3\n", "Pajek"},
      {"g.json", R"({"directed": false, "nodes": [{"id": 1}], "links": []})", "node-link JSON"},
      {"x.npy", "\x93NUMPY", "one NumPy array"},
      {"all.zip", "PK\3\4\0\0edges.csv"s, "unpack it"},
      {"notes", "hello, world\n", "the format is unknown"},
      {"other.json", R"({"a": 1})", "the format is unknown"},
      {"noise", "\1\2\0\3"s, "the format is unknown"}};
  for (const auto& file : files)
    EXPECT_THAT([&] { read_config(write(file[0], file[1]), {}, types()); }, refuses(file[2])) << file[0];
  for (const char* yaml : {"# mine\n\ndataset.path: a", R"({"dataset": {"path": "a"}})", "---\ndataset: {path: a}"})
    EXPECT_EQ(read_config(write("job.conf", yaml), {}, types()).dataset.path, folder() / "a");
}

TEST_F(ConfigFile, AnOverrideInAMessageReadsBackThroughYaml) {
  EXPECT_EQ(override_text("dataset.unlabelled", {"unknown"}), "dataset.unlabelled=unknown");
  EXPECT_EQ(override_text("k", {"it's $(x)"}), R"('k=it'\''s $(x)')");
  for (const std::vector<std::string>& values :
       std::vector<std::vector<std::string>>{{"?"}, {""}, {"null", "a, b"}, {"a: #b", "-1", "[x]", "~"}}) {
    std::string word = override_text("dataset.unlabelled", values);
    std::erase(word, '\'');
    EXPECT_EQ(read(kLeast, {word}).dataset.unlabelled, values) << word;
  }
}

TEST_F(ConfigFile, EachFaultNamesItsLineAndRemedy) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"model:\n  hiden: 8", "job.yaml:4: unknown key 'model.hiden'; did you mean 'model.hidden'?"},
      {"modle:\n  hidden: 8", "job.yaml:3: unknown key 'modle'; did you mean 'model'?"},
      {"model:\n  lr: 0.1", "did you mean 'train.lr'?"},
      {"train:\n  Epochs: 3", "did you mean 'train.epochs'?"},
      {"train:\n  momentum: 0.9", "the keys here are epochs, batch_size,"},
      {"train:\n  lr: 1\n  lr: 2", "job.yaml:5: the key 'train.lr' is repeated from line 4"},
      {"dataset:\n  undirected: true", "job.yaml:3: the key 'dataset' is repeated"},
      {"train:\n  epochs: many", "job.yaml:4: train.epochs is 'many'; expected a whole number"},
      {"train:\n  epochs: 2.5", "expected a whole number"},
      {"train:\n  epochs: [1]", "train.epochs is a list"},
      {"train:\n  epochs:", "train.epochs is empty"},
      {"train:\n  lr: 0,01", "with a decimal point"},
      {"train:\n  lr: nan", "expected a number"},
      {"model:\n  dropout: 1", "from 0 to below 1"},
      {"model:\n  type: gnn", "expected gcn or sage"},
      {"plan:\n  relay: 2", "expected true or false"},
      {"model: gcn", "model is 'gcn'; expected lines of"},
      {"model:\n\thidden: 8", "job.yaml:4: not valid YAML"},
      {"---\nmodel: {hidden: 8}", "a second YAML document"}};
  for (const auto& fault : faults) EXPECT_THAT([&] { read(kLeast + fault.first); }, refuses(fault.second));
  for (const char* stray : {",", "{a: 1},\n", "\"a\", b"})
    EXPECT_THAT([&] { read(stray); }, refuses("job.yaml:1: not valid YAML"));
  EXPECT_THAT([&] { read(kLeast, {"train.metrics=,loss"}); }, refuses("a stray comma"));
  EXPECT_THAT([&] { read(""); }, refuses("dataset.path is missing"));
  EXPECT_THAT([&] { read(kLeast, {"train.epoch=3"}); },
              refuses("override 'train.epoch=3': unknown key 'train.epoch'; did you mean"));
  EXPECT_THAT([&] { read(kLeast, {"train.epochs"}); }, refuses("expected KEY=VALUE"));
}

}  // namespace
}  // namespace graft::test
