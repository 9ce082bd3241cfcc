#include "core/src/io/array_file.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "tests/support/datasets.hpp"

namespace graft::test {
namespace {

using testing::HasSubstr;

class Formats : public WithDataset {
 protected:
  std::string topology(const std::string& name, const std::string& content) {
    return read({{name, content}}, {}, Requires::topology);
  }
  void expect_refusals(const std::string& name, const Files& faults) {
    for (const auto& fault : faults)
      EXPECT_THAT([&] { topology(name, fault.first); }, refuses(fault.second)) << fault.first;
  }
};

constexpr const char* kPath =
    "1: y , split 0, x , from 2\n2: y , split 0, x , from 1 4\n3: y , split 0, x , from\n4: y , split 0, x , from "
    "2\nmulticlass ";

TEST_F(Formats, MetisInEachVariant) {
  for (const char* content : {"4 2\n2\n1 4\n\n2\n", "% note\r\n 4 2 1\r\n2 7\r\n% note\r\n1 7 4 3\r\n\r\n2 3\r\n\r\n",
                              "4 2 110 2\n1 1 1 2\n1 1 1 1 4\n1 1 1\n1 1 1 2"})
    EXPECT_EQ(topology("g.graph", content), kPath);
  expect_refusals("g.graph", {{"4 2\n2\n1 5\n\n2\n", "g.graph:3: a vertex is '5'; expected a whole number from 1 to 4"},
                              {"4 2\n2\n1 4\n",
                               "g.graph:1: the header claims 4 vertices and 2 edges, and the file holds 2 and 1.5"},
                              {"2000000000 1\n2\n1\n", "claims 2000000000 vertices"},
                              {"2 1\n2\n\n1\n", "g.graph:4: the header's 2 vertices have ended"},
                              {"3 1\n2\n3\n\n", "only one of its ends"},
                              {"2 1 1\n2\n1\n", "g.graph:2: the line has 1 numbers"}});
}

TEST_F(Formats, MatrixMarketInEachVariant) {
  for (const char* content :
       {"%%MatrixMarket matrix coordinate pattern symmetric\n4 4 2\n2 1\n4 2\n",
        "%%MatrixMarket MATRIX Coordinate Real General\n% note\n\n 4 4 4\n1 2 .5\n2 1 -1e2\n\n2 4 1\n4 2 3.\n"})
    EXPECT_EQ(topology("g.mtx", content), kPath);
  const std::string banner = "%%MatrixMarket matrix coordinate pattern general\n";
  EXPECT_THAT(topology("g.mtx", banner + "2 2 1\n1 2\n"), HasSubstr("2: y , split 0, x , from 1"));
  expect_refusals("g.mtx",
                  {{banner + "3 4 0\n", "g.mtx:2: the matrix is 3 by 4, and so no graph"},
                   {banner + "3 3 99999999999\n1 2\n", "claims 99999999999 entries and the file holds 1"},
                   {banner + "2000000000 2000000000 1\n1 2\n", "it claims 2000000000 vertices and holds 1 edges"},
                   {banner + "3 3 1\n0 2\n", "g.mtx:3: a vertex is '0'"},
                   {"%%MatrixMarket matrix array real general\n1 1\n1\n", "dense array"},
                   {"3 3 1\n1 2\n", "expected a first line"}});
}

TEST_F(Formats, ANumberedGraphTakesATableByIdOrInOrder) {
  const std::string graph = "3 1\n3\n\n1\n";
  EXPECT_THAT(read({{"g.graph", graph}, {"nodes.csv", "id,label,f\n3,0,30\n1,1,10\n2,0,20\n"}}),
              HasSubstr("x 30, from 1\n1: y 1, split drawn, x 10, from 3"));
  EXPECT_THAT(read({{"g.graph", graph}, {"nodes.csv", "id,label,f\n0,0,1\n1,1,2\n2,0,3\n"}}),
              HasSubstr("0: y 0, split drawn, x 1, from 2"));
  EXPECT_THAT([&] { read({{"g.graph", graph}, {"nodes.csv", "id,label,f\n1,0,1\n0,1,2\n2,0,3\n"}}); },
              refuses("its vertex 3 is not among"));
}

TEST_F(Formats, LinqsMusaeAndNeutronStarHoldTheSameGraph) {
  const std::string expected = "0: y 1, split drawn, x 0 1, from\n1: y 0, split drawn, x 1 1, from 0\nmulticlass ";
  EXPECT_EQ(read({{"g.cites", "0\t1\n"}, {"g.content", "0\t0\t1\t1\n1\t1\t1\t0\n"}, {"README", "words"}}), expected);
  Files musae{{"g_edges.csv", "id_1,id_2\n0,1\n"},
              {"g_target.csv", "id,serial,name,kind\n0,99,a,1\n1,98,b,0\n"},
              {"g_features.json", R"({"1": [1, 0], "0": [1]})"}};
  EXPECT_EQ(read(musae), expected);
  Files neutronstar{{"g.2.edge", serialize(std::uint64_t{1} << 32U)},
                    {"g.labeltable", "0 1\n1 0\n"},
                    {"g.featuretable", "1 1 1\n0 0 1\n"}};
  EXPECT_EQ(read(neutronstar), expected);
  neutronstar["g.mask"] = "1 eval\n0 train\n";
  EXPECT_THAT(read(neutronstar), HasSubstr("y 1, split 1, x 0 1, from\n1: y 0, split 2"));
  for (const auto& fault : Files{{R"({"0": [1]})", "the vertex '1' has no features"},
                                 {R"({"0": [1], "1": [], "2": []})", "the id '2' is not in the table"},
                                 {R"({"0": [0.5], "1": []})", "the entry '0' is not a list of whole numbers"},
                                 {R"({"0": [18446744073709551615], "1": [0]})", "is not a list of whole numbers below"},
                                 {R"({"0": [4000000], "1": []})", "it claims 4000001 features"},
                                 {R"({"0": [1], "1": [)", "not valid JSON"}}) {
    musae["g_features.json"] = fault.first;
    EXPECT_THAT([&] { read(musae); }, refuses(fault.second));
  }
  expect_refusals("g.edge", {{"1234567", "no multiple of 8"}, {"1 2\n3 4\n", "it claims"}});
}

TEST_F(Formats, OgbFolders) {
  Files files{{"raw/num-node-list.csv", "3\n"},      {"raw/edge.csv", "0,1\n1,2\n"},  {"raw/edge-feat.csv", "1\n2\n"},
              {"raw/node-label.csv", "1\nnan\n0\n"}, {"split/time/train.csv", "0\n"}, {"split/time/valid.csv", ""},
              {"split/time/test.csv", "2\n"}};
  EXPECT_EQ(read(files),
            "0: y 1, split 1, x 1, from\n1: y nan, split 0, x 1.5, from 0\n2: y 0, split 4, x 2, from 1\nmulticlass ");
  files["raw/node-feat.csv"] = "1,2\n3,4\n5,6\n";
  files["split/random/train.csv"] = "1\n";
  EXPECT_THAT([&] { read(files); }, refuses("the splits here are 'random', 'time'; name one with dataset.split.pick"));
  EXPECT_THAT(read(files, {"split.pick=time"}), HasSubstr("x 5 6, from 1"));
  files["raw/num-node-list.csv"] = "2000000000\n";
  EXPECT_THAT([&] { read(files); }, refuses("it claims 2000000000 vertices"));
  files["raw/num-node-list.csv"] = "1\n2\n";
  EXPECT_THAT([&] { read(files); }, refuses("graph classification"));
}

TEST_F(Formats, EdgesToUnknownVerticesAreRefusedOrDroppedInEveryFormat) {
  const std::string table = "id,label,f\n1,0,1\n2,1,2\n";
  std::vector<DatasetOptions> datasets{
      place({{"g.graph", "3 2\n2\n1 3\n2\n"}, {"nodes.csv", table}}),
      place({{"g.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n3 2\n2 1\n"}, {"nodes.csv", table}}),
      place(
          {{"raw/num-node-list.csv", "2\n"}, {"raw/edge.csv", "0,1\n1,2\n1,0\n"}, {"raw/edge-feat.csv", "1\n2\n3\n"}}),
      place({{"README", ""}})};
  write_array(datasets.back().path / "edge_index.npy", 'i', {2, 3}, std::vector{0, 1, 1, 1, 2, 0});
  write_array(datasets.back().path / "x.npy", 'i', {2}, std::vector{5, 6});
  for (DatasetOptions& options : datasets) {
    EXPECT_THAT([&] { load_dataset(options, Requires::features); }, refuses("dataset.drop_unknown=true"));
    options.drop_unknown = true;
    EXPECT_EQ(load_dataset(options, Requires::features).graph, (Csr{{0, 1, 2}, {1, 0}}));
  }
}

TEST_F(Formats, AFolderWithTwoCandidatesIsRefused) {
  const Files files{{"a_edges.csv", "1,2\n"}, {"b_edges.csv", "1,3\n"}};
  EXPECT_THAT([&] { read(files); },
              refuses("it has 'a_edges.csv', 'b_edges.csv'; keep one, or name one with dataset.edges"));
  EXPECT_THAT(read(files, {"edges=b_edges.csv"}, Requires::topology), HasSubstr("3: "));
  EXPECT_THAT([&] { read(files, {"edges=mistyped/b_edges.csv"}); }, refuses("cannot be opened"));
}

TEST_F(Formats, InfoCountsWhatIsThere) {
  const DatasetOptions options =
      place({{"edges.csv", "a,b\na,b\nb,b\nb,c\n"}, {"nodes.csv", "id,label,f\na,p,0\nb,q,1\nc,q,0\nd,,0\n"}});
  const std::string text = describe_dataset(read_to_describe({options}), options);
  for (const char* fact : {"4 (1 isolated)", "3 directed", "Repeated edges  1 more", "Self loops      1",
                           "looks undirected but stored one way", "least 0, median 1, most 2", "25.0% non-zero",
                           "2 in 'q'", "Unlabelled      1"})
    EXPECT_THAT(text, HasSubstr(fact));
}

TEST_F(Formats, PartsReadBackInBothForms) {
  const Dataset dataset = load_dataset(place({{"edges.csv", "source,target\n\"a,1\",b\nb,@c\n"}}), Requires::topology);
  const std::vector parts{2, 0, 1};
  write_parts(folder() / "lines", folder() / "table", dataset, parts);
  EXPECT_EQ(read_file(folder() / "lines"), "2\n0\n1\n");
  for (const auto& path : {folder() / "lines", folder() / "table", write("own", "@c 1\n\"a,1\" 2\nb 0\n")})
    EXPECT_EQ(read_parts(path, dataset, 3), parts);
  EXPECT_THAT([&] { read_parts(folder() / "lines", dataset, 2); },
              refuses("lines:1: column 1 is '2'; expected a part from 0 to 1"));
  EXPECT_THAT([&] { read_parts(write("short", "0\n1\n"), dataset, 2); },
              refuses("it has 2 rows and the graph has 3 vertices"));
}

}  // namespace
}  // namespace graft::test
