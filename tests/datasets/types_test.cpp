#include "tests/support/datasets.hpp"

namespace graft::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;
using Keys = std::vector<std::string>;

/// As "source relation target".
std::vector<std::string> triples_of(const Dataset& dataset) {
  std::vector<std::string> triples;
  const RelationEdges& edges = dataset.relations;
  for (Index target = 0; target < edges.relations.rows(); ++target) {
    for (Index bundle = edges.first_bundle(target); const Index relation : edges.relations[target]) {
      for (const Index source : edges.sources[bundle++])
        triples.push_back(fmt::format("{} {} {}", dataset.id_of(source),
                                      dataset.info.schema.types.relations[relation].name, dataset.id_of(target)));
    }
  }
  return triples;
}

class Types : public WithDataset {
 protected:
  Dataset load(const Files& files, const Keys& keys = {}) {
    return load_dataset(place(files, keys), Requires::topology);
  }
  std::string messages(const Files& files, const Keys& keys) {
    const DatasetOptions options = place(files, keys);
    return messages_of([&] { load_dataset(options, Requires::topology); });
  }

  static Files league() {
    return {{"players.csv", "id,height,school,bats\n1,180,1,R\n2,190,,L\n3,170,2,R\n"},
            {"teams.csv", "year,team,wins\n1990,1,80\n1991,1,70\n"},
            {"pay.csv", "player,year,team\n1,1990,1\n1,1991,1\n2,1991,1\n3,1992,1\n"}};
  }
  static Keys league_keys(const Keys& more = {}) {
    Keys keys{"vertices={player: {file: players.csv, id: id, label: bats}, school: }",
              "vertices.team={file: teams.csv, id: [year, team]}",
              "relations.paid_by={file: pay.csv, source: {player: player}, target: team}",
              "relations.went_to.source=player",
              "relations.went_to.target.school=school",
              "drop_unknown=true"};
    keys.insert(keys.end(), more.begin(), more.end());
    return keys;
  }
};

TEST_F(Types, TablesKeepTheirOwnIdsAndColumns) {
  const Dataset dataset = load(league(), league_keys());
  EXPECT_THAT(triples_of(dataset), UnorderedElementsAre("player:1 paid_by team:1990|1", "player:1 paid_by team:1991|1",
                                                        "player:2 paid_by team:1991|1", "player:1 went_to school:1",
                                                        "player:3 went_to school:2"));
  EXPECT_THAT(dataset.info.type_sizes, ElementsAre(3, 2, 2));
  const std::vector<VertexType>& types = dataset.info.schema.types.vertices;
  EXPECT_THAT(types[0].encodings, ElementsAre(testing::Field(&ColumnEncoding::column, "height")));
  EXPECT_THAT(types[2].encodings, ElementsAre(testing::Field(&ColumnEncoding::column, "wins")));
  EXPECT_THAT(dataset.labels,
              ElementsAre(1, 0, 1, testing::IsNan(), testing::IsNan(), testing::IsNan(), testing::IsNan()));
  EXPECT_THAT(messages(league(), league_keys({"drop_unknown=false"})),
              AllOf(HasSubstr("error"), HasSubstr("pay.csv:5: 1 of its 4 rows name a team"), HasSubstr("1992|1")));
}

TEST_F(Types, TablesReadTheSameAsPeopleSaveThem) {
  Files files = league();
  files["pay.csv"] = "\xEF\xBB\xBFWho paid whom\r\n\r\nTeam;Year;PLAYER\r\n1;1990;1\r\n1;1991;1\r\n;;\r\n1;1991;2\r\n";
  EXPECT_EQ(triples_of(load(files, league_keys())), triples_of(load(league(), league_keys())));
}

TEST_F(Types, AnImportKeepsTheSchemaWithItsReverses) {
  const DatasetOptions options = place(league(), league_keys({"undirected=true"}));
  import_dataset({options}, folder() / "plain");
  Dataset direct = load_dataset(options, Requires::topology);
  direct.split_is_drawn = false;  // an import fixes the split
  const Dataset imported = load_dataset({.path = folder() / "plain"}, Requires::topology);
  EXPECT_THAT(triples_of(direct), testing::Contains("school:2 rev_went_to player:3"));
  EXPECT_EQ(triples_of(imported), triples_of(direct));
  EXPECT_EQ(encodings_to_json(imported.info.schema), encodings_to_json(direct.info.schema));
  EXPECT_EQ(spell_out(imported), spell_out(direct));
}

TEST_F(Types, MistakesInTheKeysAreNamed) {
  for (const auto& [key, words] :
       {std::pair("relations.paid_by.target.team=year", "has 1 columns, and the id of 'team' has 2"),
        {"relations.paid_by.target.team=[team, year]", "4 of its 4 rows name a team"},
        {"relations.paid_by.source.player=who", "dataset.relations.paid_by.source"},
        {"relations.paid_by.source.Player=player", "letter case"},
        {"relations.other.file=pay.csv", "has no source"},
        {"vertices.team.label=wins", "both 'player' and 'team' have labels"},
        {"vertices.team.ignore=losses", "no column 'losses'"}}) {
    EXPECT_THAT(messages(league(), league_keys({key})), AllOf(HasSubstr("error"), HasSubstr(words)));
  }
  EXPECT_THAT([&] { place(league(), {"vertices.team.fil=x"}); }, refuses("did you mean 'dataset.vertices.team.file'"));
}

TEST_F(Types, TriplesAreReadInEachLayout) {
  for (const Files& files :
       {Files{{"edges.txt", "a\tlikes\tb\na\tknows\tb\nb\tknows\ta\nb\tknows\ta\n"}},
        Files{{"edges.csv", "Head,Relation,Tail\na,likes,b\na,knows,b\nb,knows,a\n"}},
        Files{{"edges.csv", "object;subject;predicate;note\nb;a;likes;\nb;a;knows;\na;b;knows;\n"}},
        Files{{"edges.csv", "source,target,edge_type\na,b,likes\na,b,knows\nb,a,knows\n"}},
        Files{{"graph.nt",
               "# people\r\n<a> <likes> <b> .\r\n\r\n<a>\t<knows>\t<b>.\r\n<b> <knows> <a> . # again\r\n"}}}) {
    EXPECT_THAT(triples_of(load(files)), UnorderedElementsAre("a likes b", "a knows b", "b knows a"));
  }
}

TEST_F(Types, LiteralsAreVerticesAndLabelsComeFromTablesBeside) {
  const std::string graph = "<a> <is> \"A . \\\"B\\\"\"@en .\n_:n <is> \"1\"^^<int>.\n<b> <knows> _:n .\n";
  const Dataset dataset = load({{"graph.nt", graph},
                                {"trainingSet.tsv", "id\tperson\tlabel_group\r\n7\ta\tx\r\n"},
                                {"testSet.tsv", "id\tperson\tlabel_group\n8\t<b>\ty\n"}});
  EXPECT_THAT(dataset.ids, ElementsAre("a", "\"A . \\\"B\\\"\"@en", "_:n", "\"1\"^^<int>", "b"));
  EXPECT_THAT(dataset.splits, ElementsAre(bit_of(kTrain), 0, 0, 0, bit_of(kTest)));
  for (const char* line :
       {"<a> <is> .", "<a> <is> \"open .", "<a> <is> <b>", "@prefix a: <b> .", "<a> <is> <b> <c> .", "<a <is"})
    EXPECT_THAT(messages({{"graph.nt", graph + line}}, {}), HasSubstr("graph.nt:4: expected a subject"));
}

TEST_F(Types, OgbsTypedFoldersAreRead) {
  const Dataset dataset = load({{"raw/num-node-dict.csv", "paper,author\n3,2\n"},
                                {"raw/relations/author___writes___paper/edge.csv", "0,2\n1,0\n"},
                                {"raw/node-feat/paper/node-feat.csv", "1,2\n3,4\n5,6\n"},
                                {"raw/node-label/paper/node-label.csv", "0\n1\n0\n"},
                                {"split/time/paper/train.csv", "0\n"},
                                {"split/time/paper/valid.csv", "1\n"},
                                {"split/time/paper/test.csv", "2\n"}});
  EXPECT_THAT(spell_out(dataset), AllOf(HasSubstr("author:1: y nan, split 0, x 1 0 0 0, from\n"),
                                        HasSubstr("paper:2: y 0, split 4, x 0 5 6 1, from author:0\n")));
}

TEST_F(Types, NegativesAreOfTheRelationsTypesAndOtherRelationsStayWhole) {
  Files files{{"buys.csv", "user,item\n"}, {"sells.csv", "shop,item\n"}};
  for (int row = 0; row < 200; ++row) {
    files["buys.csv"] += fmt::format("{},{}\n", row % 41, row % 23);
    files["sells.csv"] += fmt::format("{},{}\n", row % 3, row % 23);
  }
  const Dataset dataset =
      load(files, {"task=link", "undirected=true", "link_relations=buys", "split.method=shuffled",
                   "relations.buys={file: buys.csv, source: {user: user}, target: {item: item}}",
                   "relations.sells={file: sells.csv, source: {shop: shop}, target: {item: item}}"});
  EXPECT_THAT(dataset.info.relation_sizes, ElementsAre(120, 69, 120, 69));
  ASSERT_EQ(dataset.links.negatives[kTest].size(), 40U);
  for (const Pair& pair : dataset.links.negatives[kTest])
    EXPECT_THAT(dataset.id_of(pair.source) + " " + dataset.id_of(pair.target),
                testing::MatchesRegex("user:.* item:.*"));
}

}  // namespace
}  // namespace graft::test
