#include <regex>

#include "datasets/src/readers/load_dataset.hpp"
#include "tests/support/datasets.hpp"

namespace graft::test {
namespace {

using testing::HasSubstr;
using Keys = std::vector<std::string>;

constexpr const char* kNodes =
    "id,label,split,size,age\n007,cat,train,0.5,1\n7,dog,val,1.25,2\nx,,,-3,3\ny,dog,test,1e2,4\n";
constexpr const char* kEdges = "source,target,weight\n007,7,0.5\nx,007,2\ny,y,1\n";
constexpr const char* kMeaning =
    "007: y 0, split 1, x 0.5 1, from x*2\n7: y 1, split 2, x 1.25 2, from 007*0.5\nx: y nan, split 0, x -3 3, from\n"
    "y: y 1, split 4, x 100 4, from y*1\nmulticlass cat/dog";

std::string replaced(const std::string& text, const std::string& pattern, const std::string& by) {
  return std::regex_replace(text, std::regex(pattern), by);
}

class Tables : public WithDataset {
 protected:
  std::string both(const std::string& nodes, const std::string& edges, const Keys& keys = {}) {
    return read({{"nodes.csv", nodes}, {"edges.csv", edges}}, keys);
  }
  std::string nodes(const std::string& text, const Keys& keys = {}) { return both(text, "source,target\n", keys); }
  std::string topology(const std::string& edges, const Keys& keys = {}) {
    return read({{"graph.txt", edges}}, keys, Requires::topology);
  }
};

TEST_F(Tables, EveryWayOfSavingThemMeansTheSame) {
  using Change = std::function<std::string(const std::string&)>;
  const auto swap = [](const std::string& pattern, const std::string& by) -> Change {
    return [=](const std::string& text) { return replaced(text, pattern, by); };
  };
  const auto before = [](const std::string& start) -> Change {
    return [=](const std::string& text) { return start + text; };
  };
  const Change european = [](const std::string& text) { return replaced(replaced(text, ",", ";"), "\\.", ","); };
  const std::vector<Change> separators{before(""),
                                       swap(",", "\t"),
                                       swap(",", ";"),
                                       swap(",", "|"),
                                       swap(",", " , "),
                                       european,
                                       swap("([^,\n]+)", "\"$1\"")};
  const std::vector<Change> dressings{before(""),
                                      before("\xEF\xBB\xBF"),
                                      before("My graph\n\n"),
                                      before("Exported by me, 3 May; final\n"),
                                      before("# a comment, with; marks\n%% another\n"),
                                      before("# "),
                                      swap("\n", "\r\n"),
                                      swap("\n", "\r"),
                                      swap("\n$", ""),
                                      swap("\n", "\n\n  \n# a comment\n"),
                                      swap("source", "Source"),
                                      swap("label", "LABEL"),
                                      swap("train", "Train"),
                                      [](const std::string& text) { return text + text.substr(0, text.find('\n')); }};
  for (const Change& separator : separators) {
    for (const Change& dressing : dressings) {
      const std::string table = dressing(separator(kNodes));
      EXPECT_EQ(both(table, dressing(separator(kEdges))), kMeaning) << table;
    }
  }
  EXPECT_EQ(both("Title,,,,\n,,,,\n" + replaced(kNodes, "\n", ",\n"), "sep=,\n" + replaced(kEdges, "\n", ",,\n")),
            kMeaning);
  EXPECT_EQ(both(replaced(replaced(kNodes, "x,,,", "x,-1,none,"), ",", "  "), replaced(kEdges, ",", " ")), kMeaning);
}

TEST_F(Tables, ColumnsMayComeInAnyOrderUnderAnyNameOrWithoutAHeader) {
  EXPECT_EQ(both(",size,note,split,id,age,label\n0,0.5,\"a,\n\"\"b\"\"\",train,007,1,cat\n1,1.25,c,val,7,2,dog\n2,-3,3,"
                 ",x,3,NaN\n3,100,d,test,y,4,dog\n",
                 "weight,target,source\n0.5,7,007\n2,007,x\n1,y,y\n"),
            kMeaning);
  EXPECT_EQ(both(replaced(kNodes, "id,label,split", "who,kind,part"), replaced(kEdges, "source,target,weight", "a,b,w"),
                 {"columns={id: who, label: kind, split: part, source: a, target: b, weight: w}"}),
            kMeaning);
  EXPECT_EQ(both(replaced(kNodes, "^.*\n", ""), replaced(kEdges, "^.*\n", ""), {"columns.weight=3"}), kMeaning);
  EXPECT_EQ(both(kNodes, "fan,idol\n007,7\n"), both(kNodes, "007 7"));
  EXPECT_THAT(nodes(",Unnamed: 0,id,label,day,f\n0,0,a,1,2020-01-31,5\n"), HasSubstr("x 5, from"));
  EXPECT_THAT(read({{"edges.csv", "source,target"},
                    {"nodes.csv", "id,label\n0,0\n1,1\n"},
                    {"features.csv", ",id,label,f\n0,1,1,7\n1,0,0,6\n"},
                    {"split.csv", "id,split\n1,train\n"},
                    {"edge_features.csv", "1"},
                    {"raw/notes", ""}}),
              HasSubstr("split 0, x 6, from\n1: y 1, split 1, x 7,"));
  EXPECT_THAT(nodes(kNodes, {"columns.features=[age]"}), HasSubstr("x 4, from"));
  EXPECT_THAT(nodes(kNodes, {"columns.ignore=age"}), HasSubstr("x 100, from"));
  EXPECT_THAT(nodes("label,f\n0,True\n1,false\n", {"columns.id=none"}),
              HasSubstr("0: y 0, split drawn, x 1, from\n1: y 1, split drawn, x 0"));
  EXPECT_THAT(nodes("id,label,f,train_mask,test_mask\na,0,5,1,0\nb,1,6,0,1\n"),
              HasSubstr("split 1, x 5, from\nb: y 1, split 4, x 6, from"));
}

TEST_F(Tables, LabelsDecideTheTask) {
  const auto labels = [&](const std::string& cells, const Keys& keys = {}) {
    std::string table = "f;id;label\n";
    std::istringstream stream(cells);
    for (std::string cell; std::getline(stream, cell, '/');) table += fmt::format("1;v{};{}\n", table.size(), cell);
    return replaced(nodes(table, keys), "v\\d+: y ([^,]*),.*\n", "$1/");
  };
  EXPECT_EQ(labels("3/1.0/NULL/NA//nan"), "3/1/nan/nan/nan/nan/multiclass ");
  EXPECT_THAT([&] { labels("3/1/-1"); }, refuses("nodes.csv:4: the label '-1' may be a class"));
  EXPECT_EQ(labels("NA/EU/-1//NaN"), "1/0/nan/nan/nan/multiclass EU/NA");
  EXPECT_EQ(labels("0,5/-1/2,25/"), "0.5/-1/2.25/regression ");
  EXPECT_EQ(labels("3/-7", {"task=regression"}), "3/-7/regression ");
  EXPECT_EQ(labels("b | a/b//a", {"task=multilabel"}), "1 1/0 1/nan nan/1 0/multilabel a/b");
  EXPECT_EQ(labels("1/2/3+", {"task=multiclass"}), "0/1/2/multiclass 1/2/3+");
  EXPECT_THAT([&] { labels("1/2/l"); }, refuses("nodes.csv:4: the label 'l' is not a number"));
  EXPECT_THAT([&] { labels("1/2/0.5"); }, refuses("nodes.csv:4: the label is 0.5; expected a class index"));
  EXPECT_THAT([&] { labels("a|b/c"); }, refuses("may be one name or several"));
  EXPECT_THAT([&] { labels("a,b/c", {"task=multilabel"}); }, refuses("put | between several"));
  EXPECT_THAT([&] { nodes("id,p,q,f\na,1,1,5\nb,-1,1,6\n", {"columns.label=[p, q]"}); }, refuses("write 0 where"));
  EXPECT_THAT([&] { labels("/NaN"); }, refuses("selects no labelled vertex"));
  const Keys two{"columns.label=[p, q]"};
  EXPECT_THAT(nodes("id,p,q,f\na,1,1,5\nb,,0,6\n", two),
              HasSubstr("b: y nan 0, split drawn, x 6, from\nmultilabel p/q"));
  EXPECT_THAT([&] { nodes("id,p,q,f\na,1,0,5\nb,0,1,6\n", two); }, refuses("one-hot"));
  EXPECT_THAT(nodes("id,p,q,f\na,1,0,5\nb,0,1,6\n", {two[0], "task=multiclass"}),
              HasSubstr("b: y 1, split drawn, x 6, from\nmulticlass p/q"));
}

TEST_F(Tables, WhatIsWrongOrAmbiguousNamesItsPlaceAndRemedy) {
  const auto changed = [](const std::string& pattern, const std::string& by) { return replaced(kNodes, pattern, by); };
  const std::vector<std::pair<std::string, std::string>> tables{
      {changed("1.25", "1.2x"), "nodes.csv:3: column 4 ('size') is '1.2x'; expected a finite number"},
      {changed("1.25", ""), "nodes.csv:3: column 4 ('size') is empty"},
      {changed("1.25", "1e39"), "dataset.columns.ignore"},
      {changed("1.25", "1,25"), "nodes.csv:3: the row has 6 cells"},
      {changed(",2\n", "\n"), "nodes.csv:3: the row has 4 cells"},
      {changed("1.25", "\"1,25\""), "nodes.csv:3: '1,25' has another decimal mark than '0.5' on line 2"},
      {changed("dog,val", "\"dog,val"), "nodes.csv:3: the quote that opens column 2 is not closed"},
      {changed("\nx,", "\n7,"), "nodes.csv:4: column 1 ('id') is '7'; line 3 has that id too"},
      {changed("\nx,", "\n,"), "nodes.csv:4: column 1 ('id') is empty"},
      {changed("\nx,", "\n#x,"), "nodes.csv:4: '#x,,,-3,3' may be a comment or a row; set dataset.text.comments"},
      {changed("val", "vla"), "nodes.csv:3: column 3 ('split') is 'vla'; expected train, val or test"},
      {changed("id,", "key,"), "dataset.columns.id"},
      {",paper_id,label,f\n0,1,0,1\n1,0,1,1\n", "dataset.columns.id"},
      {changed("label", "kind"), "dataset.columns.label"},
      {changed("age", "label"), "two columns are named 'label'"},
      {changed(",(\\d)\n", ",$1%\n"), "column 5 ('age') looks like numbers"},
      {"id;label;f\na;0;1.250\nb;1;12.000\n",
       "nodes.csv:2: the '.' in '1.250' may be a decimal mark or a thousands separator"},
      {"id\tlabel\tf\na\t0\t1,250\nb\t1\t7\n", "dataset.text.decimal=comma"},
      {"a,1,0\nb,0,1\n", "without a header it is not clear which column holds the labels"},
      {std::string(kNodes) + "Total,,,98.75,10\n", "nodes.csv:6: the last row looks like a spreadsheet's totals"},
      {"id,label,colour\na,0,red\n", "it has no features"},
      {"id,label,f\n", "the table has no rows"},
      {std::string("\xFF\xFEi\0d\0", 6), "UTF-16"},
      {"\x1f\x8b\x08\x08 and no more", "truncated or damaged"}};
  for (const auto& table : tables) EXPECT_THAT([&] { nodes(table.first); }, refuses(table.second)) << table.first;
  EXPECT_THAT(nodes(changed("\nx,", "\n#x,"), {"text.comments=none"}), HasSubstr("#x: y nan"));
  EXPECT_THAT(nodes("id;label;f\na;0;1.250\n", {"text.decimal=point"}), HasSubstr("x 1.25,"));
  EXPECT_THAT([&] { nodes(kNodes, {"columns.label=topic"}); },
              refuses("no column 'topic' for dataset.columns.label; the header has 'id', 'label'"));
}

TEST_F(Tables, AColumnIsNotTakenForTextBecauseOfItsFirstRows) {
  std::string table = "id,label,f,late\n";
  for (int row = 0; row < 1000; ++row) table += fmt::format("{},{},1,{}\n", row, row % 2, row < 300 ? "" : "5");
  EXPECT_THAT([&] { nodes(table); }, refuses("column 4 ('late') looks like numbers"));
}

TEST_F(Tables, EdgesMustNameKnownVerticesAndAgreeOnTheirWeights) {
  const std::string stray = std::string(kEdges) + "07,x,1\n";
  EXPECT_THAT([&] { both(kNodes, stray); }, refuses("edges.csv:5: the edge names the vertex '07'"));
  EXPECT_THAT([&] { both(kNodes, stray); }, refuses("dataset.drop_unknown=true"));
  EXPECT_THAT([&] { both(kNodes, "8,9\n7,x\n"); }, refuses("edges.csv:1:"));
  EXPECT_EQ(both(kNodes, stray, {"drop_unknown=true"}), kMeaning);
  EXPECT_EQ(both(kNodes, std::string(kEdges) + "x,007,2\n"), kMeaning);
  const std::string twice = std::string(kEdges) + "007,x,3\n";
  EXPECT_THAT([&] { both(kNodes, twice, {"undirected=true"}); },
              refuses("has the weights 2 and 3; set dataset.merge_weights"));
  EXPECT_THAT(both(kNodes, twice, {"undirected=true", "merge_weights=sum"}),
              AllOf(HasSubstr("from 7*0.5 x*5\n"), HasSubstr("from y*1\n")));
  EXPECT_THAT(both(kNodes, twice, {"undirected=true", "merge_weights=max"}), HasSubstr("from 007*3\n"));
  EXPECT_THAT([&] { both(kNodes, replaced(kEdges, "0.5", "-1")); }, refuses("from '007' to '7' has the weight -1"));
  EXPECT_THAT(both(kNodes, replaced(kEdges, "0.5", "x"), {"edge_weights=false"}), HasSubstr("from 007\n"));
}

TEST_F(Tables, EdgesAloneMakeTheirVertices) {
  const auto ids = [&](const std::string& edges, const Keys& keys = {}) {
    return replaced(topology(edges, keys), ":.*from|multiclass ", "");
  };
  EXPECT_EQ(ids("u v\n10 2\n2 0\n"), "0 2\n2 10\n10\n");
  EXPECT_EQ(ids("bo,al\nal,cy\n"), "bo\nal bo\ncy al\n");
  EXPECT_EQ(ids("From Node,To Node\nAl B,Cy D\n", {"text.headers=all"}), "Al B\nCy D Al B\n");
  EXPECT_THAT([&] { ids("fan,idol\nal,bo\nbo,cy\n"); },
              refuses("graph.txt:1: 'fan', 'idol' may be a header or an edge"));
  for (const char* edges : {"0 1 {'weight': 4, 'color': 'red'}\n", "0 1 0,5\n", "0|1|0,5\n", "Unnamed: 0,u,v\n5,0,1\n"})
    EXPECT_EQ(ids(edges), "0\n1 0\n") << edges;
  for (const char* edges : {"Friends, 2024\nu,v\n1,2\n2,3\n", "By me, in May\nu,v\n1,2\n"})
    EXPECT_THAT([&] { ids(edges); }, refuses("may be a title and a header"));
  EXPECT_THAT([&] { ids("id,source,sink\n0,1,2\n"); }, refuses("dataset.columns.target"));
  EXPECT_THAT([&] { ids("1\n2\n"); }, refuses("an edge needs a source and a target"));
  EXPECT_THAT([&] { ids(""); }, refuses("the file has no rows"));
  EXPECT_THAT([&] { ids("source,target\n"); }, refuses("it has no vertex"));
}

TEST_F(Tables, AMissingSplitIsDrawnFromTheSeed) {
  std::string table = "id,label,f\n";
  for (int row = 0; row < 110; ++row) table += fmt::format("{},{},1\n", row, row < 10 ? "" : std::to_string(row % 2));
  const auto load = [&](const Keys& keys) {
    return load_dataset(place({{"nodes.csv", table}, {"edges.csv", "source,target"}}, keys), Requires::labels);
  };
  EXPECT_THAT(load({"split.method=shuffled"}).info.split_sizes, testing::ElementsAre(60, 20, 20));
  EXPECT_THAT(load({"split={train: 0.1, val: 0, method: shuffled}"}).info.split_sizes, testing::ElementsAre(10, 0, 90));
  EXPECT_EQ(load({}).splits, load({}).splits);
  EXPECT_NE(load({}).splits, load({"split.seed=1"}).splits);
}

TEST_F(Tables, TrainedWeightsFixTheOrderOfColumnsAndClasses) {
  const DataSchema trained{LabelKind::multiclass, 2, 3, {"age", "size"}, {"dog", "ant", "cat"}};
  const auto load = [&](const std::string& table) {
    return spell_out(
        load_dataset(place({{"nodes.csv", table}, {"edges.csv", "source,target"}}), Requires::labels, trained));
  };
  EXPECT_THAT(load(kNodes), AllOf(HasSubstr("007: y 2, split 1, x 1 0.5"), HasSubstr("dog/ant/cat")));
  EXPECT_THAT([&] { load(replaced(kNodes, "age", "year")); }, refuses("no column 'age' for the weights"));
}

TEST_F(Tables, ImportKeepsEverything) {
  for (const auto& [table, task] : Files{{kNodes, "auto"},
                                         {replaced(kNodes, "cat", "cat|ant"), "multilabel"},
                                         {replaced(kNodes, "cat|dog", "2"), "regression"}}) {
    const DatasetOptions options =
        place({{"nodes.csv", table}, {"edges.csv", kEdges}}, {"task=" + task, "undirected=true", "merge_weights=sum"});
    import_dataset({options}, folder() / task);
    const Dataset plain = load_dataset(
        {.path = folder() / task, .undirected = Undirected::on, .merge_weights = MergeWeights::sum}, Requires::labels);
    EXPECT_EQ(spell_out(plain), spell_out(load_dataset(options, Requires::labels)));
    EXPECT_THAT(plain.info.schema.feature_names, testing::ElementsAre("size", "age"));
    EXPECT_THAT([&] { import_dataset({options}, options.path); }, refuses("it exists"));
  }
  const DatasetOptions broken = place({{"nodes.csv", kNodes}, {"edges.csv", "7,8"}});
  const std::vector<std::string> before = list_folder(folder());
  EXPECT_THROW(import_dataset({broken}, folder() / "broken"), InputError);
  EXPECT_EQ(list_folder(folder()), before);
}

}  // namespace
}  // namespace graft::test
