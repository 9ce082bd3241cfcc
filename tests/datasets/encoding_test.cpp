#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "datasets/src/table/cell_dates.hpp"
#include "tests/support/datasets.hpp"
#include "tests/support/reference.hpp"

namespace graft::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using CellMaker = std::function<std::string(int)>;
using NamedColumns = std::vector<std::pair<std::string, CellMaker>>;
using FeatureRows = std::vector<std::vector<float>>;

constexpr int kTableRows = 120;
constexpr int kFittedRows = 80;

/// A chain of vertices, of which the first are for training.
Files table_of(const NamedColumns& columns, int rows = kTableRows) {
  std::string nodes = "id,label,split";
  std::string edges = "source,target\n";
  for (const auto& [name, cell] : columns) nodes += "," + name;
  for (int row = 0; row < rows; ++row) {
    const char* const held_out = row % 2 == 0 ? "val" : "test";
    nodes += fmt::format("\nv{},{},{}", row, row % 13 < 4 ? "yes" : "no", row < kFittedRows ? "train" : held_out);
    for (const auto& [name, cell] : columns) nodes += ",\"" + cell(row) + "\"";
    if (row > 0) edges += fmt::format("v{},v{}\n", row - 1, row);
  }
  return {{"nodes.csv", nodes + "\n"}, {"edges.csv", edges}};
}

CellMaker cycle(std::vector<std::string> cells) {
  return [all = std::move(cells)](int row) { return all[row % all.size()]; };
}

FeatureRows rows_of(FeatureSource& source) {
  FeatureRows rows;
  source.scan([&](std::int64_t, ConstMatrix slice) {
    for (std::int64_t row = 0; row < slice.rows; ++row) rows.emplace_back(slice.row(row), slice.row(row + 1));
  });
  return rows;
}

NamedColumns mixed_columns() {
  return {{"height", [](int row) { return row % 7 == 3 ? "" : fmt::format("{:.1f}", 170 + (9 * std::sin(row))); }},
          {"pay", [](int row) { return fmt::format("{:.0f}", std::exp(9 + (3 * std::sin(row)) + std::cos(5 * row))); }},
          {"league", cycle({"AL", "NL", "NA"})},
          {"roles", cycle({"a|b", "b", "", "c|a", "c"})},
          {"debut", [](int row) { return fmt::format("{}-0{}-1{}", 1990 + (row % 30), 1 + (row % 9), row % 10); }},
          {"point", [](int row) { return fmt::format("[{}, {}.5]", row % 4, row % 5); }},
          {"note", [](int row) { return fmt::format("played word{} well for team{}", row, row % 11); }}};
}

class Encoded : public WithDataset {
 protected:
  Dataset encode(const Files& files, std::vector<std::string> keys = {}, const DataSchema& trained = {}) {
    keys.insert(keys.begin(), "encode=auto");
    return load_dataset(place(files, keys), trained.outputs > 0 ? Requires::features : Requires::labels, trained);
  }

  ColumnEncoding encoding_of(const std::string& name, const CellMaker& cell,
                             const std::vector<std::string>& keys = {}) {
    return encode(table_of({{name, cell}}), keys).info.schema.encodings.front();
  }

  FeatureRows features_of(const CellMaker& cell, const std::vector<std::string>& keys = {}) {
    return rows_of(*encode(table_of({{"c", cell}}), keys).features);
  }
};

TEST_F(Encoded, EachColumnGetsTheKindThatSuitsIt) {
  std::vector<std::string> kinds;
  for (const ColumnEncoding& encoding : encode(table_of(mixed_columns())).info.schema.encodings)
    kinds.push_back(name_of(encoding.kind));
  EXPECT_THAT(kinds, ElementsAre("standard", "log", "category", "categories", "date", "vector", "text"));

  EXPECT_EQ(encoding_of("flag", cycle({"True", "FALSE", ""})).kind, Encoding::number);
  EXPECT_EQ(encoding_of("zip", cycle({"10115", "80331", "20095"})).kind, Encoding::category);
  EXPECT_EQ(encoding_of("branch", cycle({"007", "012", "130"})).kind, Encoding::category);
  EXPECT_EQ(encoding_of("town", cycle({"Paris, Texas", "Rome", "Bath, Somerset"})).kind, Encoding::category);
  EXPECT_EQ(encoding_of("tags", cycle({"['a', 'b']", "['b']", "[]"})).kind, Encoding::categories);
  EXPECT_EQ(encoding_of("n", cycle({"1", "2", "3"}), {"encode={n: category}"}).kind, Encoding::category);
}

TEST_F(Encoded, ColumnsOfIdsAreLeftOutByName) {
  const NamedColumns ids{{"retroID", [](int row) { return fmt::format("aaro{}h", row); }},
                         {"row", [](int row) { return std::to_string(row + 1000); }},
                         {"account_no", [](int row) { return std::to_string(4'000'000'000 + (row * 7'919LL)); }},
                         {"token", [](int row) { return fmt::format("f{:x}-b{:x}", row * 7'919, row); }}};
  const std::string warnings = messages_of([&] {
    const DatasetOptions options = place(table_of(ids), {"encode=auto"});
    spdlog::set_level(spdlog::level::warn);
    EXPECT_TRUE(load_dataset(options, Requires::labels).info.schema.features_are_degrees);
  });
  for (const auto& [name, cell] : ids) EXPECT_THAT(warnings, HasSubstr("'" + name + "' is left out"));
  EXPECT_EQ(encoding_of("row", ids[1].second, {"encode.row=standard"}).kind, Encoding::standard);
}

TEST_F(Encoded, NumbersAreScaledByTheTrainingRowsAndAGapIsMarked) {
  const FeatureRows rows = features_of([](int row) { return cycle({"10", "30", "", "NA"})(row); });
  EXPECT_THAT(std::span(rows).first(4),
              ElementsAre(ElementsAre(-1, 0), ElementsAre(1, 0), ElementsAre(0, 1), ElementsAre(0, 1)));

  const FeatureRows logs = features_of(cycle({"-99", "0", "99"}), {"encode.c=log"});
  EXPECT_NEAR(logs[2][0] - logs[1][0], logs[1][0] - logs[0][0], 1e-5);

  // Float32 cannot tell these apart until their mean is taken away.
  EXPECT_THAT(features_of(cycle({"1700000000001", "1700000000003"}))[1], ElementsAre(1));
}

TEST_F(Encoded, RareAndUnseenCategoriesShareAFeatureAndNaIsAValue) {
  const auto cell = [](int row) {
    if (row >= kFittedRows) return std::string("new");
    return row == 0 ? "rare" : cycle({"NA", "AL", ""})(row);
  };
  EXPECT_THAT(encoding_of("c", cell).feature_names(), ElementsAre("c=AL", "c=NA", "c (other)", "c (missing)"));
  const FeatureRows rows = features_of(cell);
  EXPECT_THAT(rows[0], ElementsAre(0, 0, 1, 0));
  EXPECT_THAT(rows[2], ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(rows[3], ElementsAre(0, 1, 0, 0));
  EXPECT_EQ(rows.back(), rows[0]);
}

TEST_F(Encoded, SpellingsOfOneThingGiveTheSameFeatures) {
  const auto expect_alike = [&](const std::string& kind, const std::vector<std::vector<std::string>>& spellings) {
    for (const std::vector<std::string>& cells : spellings)
      EXPECT_EQ(features_of(cycle(cells), {"encode.c=" + kind}), features_of(cycle(spellings[0]), {"encode.c=" + kind}))
          << cells[0];
  };
  expect_alike("categories", {{"a|b", "b"}, {"b; a", "b"}, {"a,b,a", "b"}, {"['a', 'b']", "['b']"}, {"{a,b}", "{b}"}});
  expect_alike("vector", {{"1,2.5", "0,3"}, {"[1, 2.5]", "[0, 3]"}, {"[1.  2.5]", "[0. 3.]"}, {"1;2,5", "0;3"}});
  expect_alike("category", {{"3", "true"}, {"3.0", "TRUE"}});
  expect_alike("standard",
               {{"1200.5", "-26.6"}, {"$1,200.50", "($26.60)"}, {"1.200,5 €", "-26,6 €"}, {"1,200.50", "(26.60)"}});
  expect_alike("standard", {{"87.5", "3723"}, {"1:27.500", "01:02:03"}});
  expect_alike("text", {{"Big café", "small"}, {"big, CAFÉ!", " Small."}});
  expect_alike("date", {{"2020-04-23", "1999-01-02"},
                        {"23/04/2020", "02/01/1999"},
                        {"4/23/20", "1/2/99"},
                        {"23.4.2020", "2.1.1999"},
                        {"April 23, 2020", "2 Jan 1999"},
                        {"20200423", "19990102"},
                        {"2020-04-23T00:00:00Z", "1999-01-02 01:00:00+01:00"}});
}

TEST_F(Encoded, WeightsReadListsThatAnotherProgramHasSpelt) {
  const std::vector<std::vector<std::string>> spellings{{"a|b", "b"}, {"['a', 'b']", "['b']"}, {"{a,b}", "{b}"}};
  for (const std::vector<std::string>& in_training : spellings) {
    const Dataset first = encode(table_of({{"c", cycle(in_training)}}));
    for (const std::vector<std::string>& later : spellings)
      EXPECT_EQ(rows_of(*encode(table_of({{"c", cycle(later)}}), {}, first.info.schema).features),
                rows_of(*first.features));
  }
}

TEST_F(Encoded, ADateHasItsTimeAndItsPlaceInTheYearAndTheWeek) {
  EXPECT_EQ(parse_date("1970-01-02 6:00 PM", false).value_or(CellDate()).days(DateOrder::automatic), 1.75);
  const FeatureRows rows = features_of(cycle({"2001-03-05", "2001-03-12", "2005-03-05"}));
  EXPECT_LT(rows[0][0], rows[1][0]);
  EXPECT_THAT(std::span(rows[0]).subspan(3), Pointwise(FloatNear(1e-4), std::span(rows[1]).subspan(3)));
  EXPECT_THAT(std::span(rows[0]).subspan(1, 2), Pointwise(FloatNear(1e-2), std::span(rows[2]).subspan(1, 2)));
}

TEST_F(Encoded, ACellThatDoesNotSuitItsColumnIsRefusedWithItsLine) {
  const auto refusal = [&](const std::string& usual, const std::string& odd) {
    return messages_of([&] { features_of([&](int row) { return row == 100 ? odd : usual; }); });
  };
  EXPECT_THAT(refusal("1.5", "12 kg"), HasSubstr("nodes.csv:102: the column 'c' has '12 kg'"));
  EXPECT_THAT(refusal("1.5", "inf"), HasSubstr("nodes.csv:102"));
  EXPECT_THAT(refusal("70.3 kg", "71.25M"), HasSubstr("without units"));
  EXPECT_THAT(refusal("2020-01-31", "2020-02-31"), HasSubstr("nodes.csv:102"));
  EXPECT_THAT(refusal("31/01/2020", "01/31/2020"), HasSubstr("with its day first"));
  EXPECT_THAT(refusal("[1, 2]", "[1, 2, 3]"), HasSubstr("a vector of 2"));
  EXPECT_THAT(refusal("03/04/2020", "04/05/2020"), HasSubstr("set dataset.text.dates"));
  EXPECT_THAT(refusal("$1,200", "5 €"), HasSubstr("an amount in $"));
  for (const std::string mark : {".", " ", "'", "\u00a0", "\u202f"}) {
    const CellMaker amounts = cycle({fmt::format("282{}000,0", mark), fmt::format("10{0}038{0}000,0", mark)});
    EXPECT_EQ(features_of(amounts), features_of(cycle({"282000", "10038000"}))) << mark;
  }
  EXPECT_THAT([&] { features_of(cycle({"1"}), {"encode.d=log"}); }, refuses("there is no column 'd'"));
  EXPECT_THAT([&] { features_of(cycle({"1"}), {"encode.label=category"}); }, refuses("which is an id, a label"));
}

TEST_F(Encoded, OneMessageNamesAllColumnsThatCannotBeRead) {
  const auto odd_at = [](int odd) {
    return [odd](int row) { return row == odd ? "n. a. yet" : std::to_string(row % 17); };
  };
  EXPECT_THAT(messages_of([&] { encode(table_of({{"p", odd_at(5)}, {"q", odd_at(-1)}, {"r", odd_at(110)}})); }),
              testing::AllOf(HasSubstr("nodes.csv:7: the column 'p'"), HasSubstr("either: 'r' (line 112)"),
                             testing::Not(HasSubstr("'q'"))));
}

TEST_F(Encoded, NothingOfAHeldOutRowOrALabelIsFitted) {
  const Encodings expected = encode(table_of(mixed_columns())).info.schema.encodings;
  Random random(1);
  for (int round = 0; round < 5; ++round) {
    NamedColumns columns = mixed_columns();
    for (auto& [name, cell] : columns) {
      cell = [usual = cell, shift = draw(random, 1, 500), is_emptied = draw(random, 0, 1) == 0](int row) {
        if (row < kFittedRows) return usual(row);
        return is_emptied && row % 2 == 0 ? "" : usual(row * shift);
      };
    }
    Files files = table_of(columns);
    std::string& nodes = files["nodes.csv"];
    nodes.replace(nodes.find("v0,yes"), 6, "v0,no");
    EXPECT_EQ(encode(files).info.schema.encodings, expected);
  }
}

TEST_F(Encoded, NextMonthsTableKeepsTheFeaturesOfItsOldRows) {
  const Dataset first = encode(table_of(mixed_columns()));
  const DataSchema trained = notes_from_json(to_json(WeightNotes{first.info.schema, {}}), {}).schema;
  NamedColumns columns = mixed_columns();
  columns[2].second = [old = columns[2].second](int row) { return row < kTableRows ? old(row) : "FL"; };
  std::ranges::reverse(columns);
  columns.emplace_back("added", cycle({"1", "2"}));

  FeatureRows later = rows_of(*encode(table_of(columns, 3 * kTableRows), {}, trained).features);
  later.resize(kTableRows);
  EXPECT_EQ(later, rows_of(*first.features));

  columns.erase(columns.begin());
  EXPECT_THAT([&] { encode(table_of(columns), {}, trained); }, refuses("'note'"));
}

TEST_F(Encoded, AnImportKeepsTheFeaturesAndTheEncodings) {
  Files files = table_of(mixed_columns());
  files["edges.csv"] = "source,target,kind,km\nv0,v1,road,3\nv1,v2,rail,40\nv2,v3,road,\n";
  const DatasetOptions options = place(files, {"encode=auto", "undirected=true"});
  import_dataset({options}, folder() / "imported");
  const Dataset read = load_dataset(options, Requires::labels);
  const Dataset imported = load_dataset({.path = folder() / "imported"}, Requires::labels);
  EXPECT_EQ(spell_out(imported), spell_out(read));
  EXPECT_EQ(merge_edge_features(imported), merge_edge_features(read));
  EXPECT_EQ(encodings_to_json(imported.info.schema), encodings_to_json(read.info.schema));

  const DataSchema other = encode(table_of({{"height", cycle({"1", "5"})}})).info.schema;
  EXPECT_THAT([&] { load_dataset({.path = folder() / "imported"}, Requires::features, other); },
              refuses("imported with other encodings"));
}

TEST_F(Encoded, WideColumnsStaySparse) {
  const Dataset dataset = encode(table_of(mixed_columns()));
  EXPECT_GT(dataset.info.features.width, 1024);
  EXPECT_TRUE(dataset.features->is_sparse());
  EXPECT_LT(dataset.info.features.density, kSparseBelow);
}

TEST_F(Encoded, EdgesAreFittedWhereNoEndIsHeldOutAndRepeatsGetTheirMean) {
  Files files = table_of({{"c", cycle({"1", "2"})}});
  files["edges.csv"] = "source,target,km\nv0,v1,10\nv1,v2,30\nv100,v3,1000\nv101,v4,10\nv101,v4,30\n";
  const Dataset dataset = encode(files);
  EXPECT_THAT(merge_edge_features(dataset), ElementsAre(-1, 1, 98, 0));
  EXPECT_EQ(encode(files, {"edge_features=false"}).info.schema.edge_features, 0);
}

TEST_F(Encoded, ColumnsThatAreNotEncodedNameTheKey) {
  for (const CellMaker& cell : {cycle({"1", "2", ""}), cycle({"red", "blue"}), cycle({"2500000", "90000"})}) {
    EXPECT_THAT(messages_of([&] {
                  const DatasetOptions options = place(table_of({{"c", cell}}));
                  spdlog::set_level(spdlog::level::warn);
                  load_dataset(options, Requires::labels);
                }),
                HasSubstr("dataset.encode=auto"));
  }
}

TEST_F(Encoded, AGraphWithoutFeaturesGetsItsDegrees) {
  const Dataset dataset = load_dataset(place(table_of({})), Requires::labels);
  const FeatureRows rows = rows_of(*dataset.features);
  EXPECT_THAT(std::span(rows.front()).first(4), ElementsAre(0, std::log1p(1.0F), 1, 0));
  EXPECT_THAT(std::span(rows.back()).first(4), ElementsAre(std::log1p(1.0F), 0, 0, 1));

  // Its weights go on with the degrees, whatever columns there are later.
  EXPECT_EQ(rows_of(*encode(table_of(mixed_columns()), {}, dataset.info.schema).features), rows);
}

TEST_F(Encoded, ListsInCellsAndLongTablesAreFeaturesWithoutAKey) {
  const std::string edges = "source,target\n0,1\n1,2\n";
  const std::string expected =
      read({{"edges.csv", edges}, {"nodes.csv", "id,label,a,b,c\n0,0,0,1,0\n1,1,2,0,0\n2,0,0,0,1\n"}});
  EXPECT_EQ(
      read({{"edges.csv", edges}, {"nodes.csv", "id,label,f\n0,0,\"0, 1, 0\"\n1,1,\"2, 0, 0\"\n2,0,\"0, 0, 1\"\n"}}),
      expected);
  EXPECT_EQ(read({{"out1_graph_edges.txt", "node_id\tnode_id\n0\t1\n1\t2\n"},
                  {"out1_node_feature_label.txt", "node_id\tfeature\tlabel\n0\t0,1,0\t0\n1\t2,0,0\t1\n2\t0,0,1\t0\n"}}),
            expected);

  Files in_long_form{{"edges.csv", edges}, {"nodes.csv", "id,label\n0,0\n1,1\n2,0\n"}};
  for (const char* features :
       {"node_id,feature_id,value\n2,2,1\n0,1,1\n1,0,2\n", "feature;value;id\nc;1;2\nb;1;0\na;2;1\n"}) {
    in_long_form["features.csv"] = features;
    EXPECT_EQ(read(in_long_form), expected);
  }
  in_long_form["features.csv"] += "a;3;1\n";
  EXPECT_THAT([&] { read(in_long_form); }, refuses("features.csv:5: an earlier row has the same"));
}

}  // namespace
}  // namespace graft::test
