#include "core/src/io/array_file.hpp"
#include "tests/support/datasets.hpp"

/// What holds for every reader: nothing given is dropped unseen, and a value or an id has one meaning.
namespace graft::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Keys = std::vector<std::string>;

std::string rows_of_text(int count, const std::function<std::string(int)>& row) {
  std::string text;
  for (int number = 0; number < count; ++number) text += row(number) + "\n";
  return text;
}

class Defaults : public WithDataset {
 protected:
  static constexpr int kVertices = 60;

  DatasetOptions with_defaults(const Files& files, Keys keys = {}) {
    keys.insert(keys.begin(), {"undirected=auto", "encode=tables"});
    return place(files, keys);
  }
  /// What Graft says, and all that it has read.
  static std::string outcome(const DatasetOptions& options) {
    std::string read;
    const std::string said = messages_of([&] {
      const Dataset dataset = load_dataset(options, Requires::labels);
      read = spell_out(dataset) + fmt::format("{}{}", dataset.splits, dataset.info.split_sizes);
    });
    return said + read;
  }

  static std::string ring(const char* form, int first = 0) {
    return rows_of_text(kVertices, [&](int row) {
      return fmt::format(fmt::runtime(form), row + first, ((row + 1) % kVertices) + first);
    });
  }
  static std::string vertices(const std::string& header, const std::function<std::string(int)>& more, int first = 0) {
    return "id,label" + header + "\n" + rows_of_text(kVertices, [&](int row) {
             return fmt::format("{},{}{}", row + first, row % 2 == 0 ? "no" : "yes", more(row));
           });
  }
  static std::string feature(int row) { return fmt::format(",{}", row % 7); }

  /// One graph with labels in each format, and the keys that it needs.
  static std::vector<std::pair<Files, Keys>> formats() {
    const std::string classes = rows_of_text(kVertices, [](int row) { return std::to_string(row % 2); });
    const std::string nodes = vertices(",f", feature);
    return {{{{"nodes.csv", nodes}, {"edges.csv", "source,target\n" + ring("{},{}")}}, {}},
            {{{"g.content",
               rows_of_text(kVertices, [](int row) { return fmt::format("{} {} c{}", row, row % 7, row % 2); })},
              {"g.cites", ring("{} {}")}},
             {}},
            {{{"nodes.csv", vertices(",f", feature, 1)},
              {"g.mtx", "%%MatrixMarket matrix coordinate pattern general\n60 60 60\n" + ring("{} {}", 1)}},
             {}},
            {{{"nodes.csv", vertices(",f", feature, 1)}, {"out.g", "% asym unweighted\n" + ring("{} {}", 1)}}, {}},
            {{{"graph.nt", ring("<{}> <next> <{}> .")},
              {"train.tsv", "id\tlabel\n0\ta\n1\tb\n"},
              {"test.tsv", "id\tlabel\n2\ta\n3\tb\n"}},
             {}},
            {{{"raw/edge.csv", ring("{},{}")},
              {"raw/num-node-list.csv", "60\n"},
              {"raw/node-feat.csv", classes},
              {"raw/node-label.csv", classes},
              {"split/s/train.csv", "0\n1\n"},
              {"split/s/valid.csv", "2\n3\n"},
              {"split/s/test.csv", "4\n5\n"}},
             {}},
            {{{"people.csv", nodes}, {"knows.csv", "a,b\n" + ring("{},{}")}},
             {"vertices={person: {file: people.csv, id: id, label: label}}",
              "relations={knows: {file: knows.csv, source: {person: a}, target: {person: b}}}"}},
            {{{"README", "arrays"}}, {}}};
  }
  DatasetOptions place_format(const Files& files, const Keys& keys) {
    DatasetOptions options = with_defaults(files, keys);
    if (!files.contains("README")) return options;
    std::vector<int> numbers(kVertices);
    for (int row = 0; row < kVertices; ++row) numbers[row] = row % 2;
    write_array(options.path / "edge_index.npy", 'i', {2, kVertices / 2}, numbers);
    write_array(options.path / "x.npy", 'i', {kVertices, 1}, numbers);
    write_array(options.path / "y.npy", 'i', {kVertices}, numbers);
    return options;
  }
};

TEST_F(Defaults, EachKeyChangesWhatIsReadOrIsNamedInEachFormat) {
  // These apply wherever their case arises, and a sound dataset has none.
  const std::set<std::string> conditional{
      "dataset.path",         "dataset.drop_unknown",  "dataset.split.isolate",      "dataset.merge_weights",
      "dataset.edge_weights", "dataset.edge_features", "dataset.normalize_features", "dataset.vertices",
      "dataset.relations"};
  const std::map<std::string, std::string> values{{"undirected", "true"},
                                                  {"task", "regression"},
                                                  {"encode", "{absent: log}"},
                                                  {"scale_targets", "true"},
                                                  {"feature_order", "id"},
                                                  {"bipartite", "true"},
                                                  {"split.method", "stratified"},
                                                  {"split.train", "0.3"},
                                                  {"split.val", "0.1"},
                                                  {"split.seed", "7"},
                                                  {"generate.vertices", "50"},
                                                  {"generate.degree", "3"},
                                                  {"generate.features", "3"},
                                                  {"generate.classes", "3"},
                                                  {"generate.seed", "3"},
                                                  {"labels", "{file: absent}"},
                                                  {"time_step", "2"}};
  for (const auto& [files, needed] : formats()) {
    const DatasetOptions plain = place_format(files, needed);
    const std::string usual = outcome(plain);
    ASSERT_THAT(usual, testing::Not(HasSubstr("error"))) << files.begin()->first;
    for (const auto& [key, fallback] : in_brief({})) {
      if (!key.starts_with("dataset.") || key.starts_with("dataset.text.") || conditional.contains(key)) continue;
      const auto value = values.find(key.substr(std::size("dataset")));
      Config config{.dataset = plain};
      apply_overrides(config, std::array{key + "=" + (value == values.end() ? "absent" : value->second)}, {});
      const bool is_as_chosen = key == "dataset.undirected" && plain.undirected != Undirected::off;
      EXPECT_TRUE(is_as_chosen || outcome(config.dataset) != usual) << key << " with " << files.begin()->first;
    }
  }
}

TEST_F(Defaults, AnArrayThatMayChangeTheFiguresIsRefused) {
  for (const std::string name : {"edge_time", "timestamps", "test_index", "valid_mask", "edge_label", "node_weight"}) {
    DatasetOptions options = place_format({{"README", ""}}, {});
    write_array(options.path / (name + ".npy"), 'i', {1}, std::vector{1});
    EXPECT_THAT(outcome(options), AllOf(HasSubstr("error"), HasSubstr(name)));
    options.columns.ignore = {name};
    EXPECT_THAT(outcome(options), testing::Not(HasSubstr(name)));
  }
}

TEST_F(Defaults, ACopyOfTheLabelIsRefusedInAnyType) {
  const std::string edges = "source,target\n" + ring("{},{}");
  for (const Keys& cells :
       {Keys{"0", "1"}, {"False", "True"}, {"kept", "gone"}, {"2.5", "-7"}, {"2020-01-01", "2021-06-30"}, {"", "7"}}) {
    const Files files{{"edges.csv", edges},
                      {"nodes.csv", vertices(",f,twin", [&](int row) { return feature(row) + "," + cells[row % 2]; })}};
    EXPECT_THAT(outcome(with_defaults(files)), AllOf(HasSubstr("error"), HasSubstr("'twin' is the label")));
    for (const char* remedy : {"columns.ignore=twin", "encode.twin=category"})
      EXPECT_THAT(outcome(with_defaults(files, {remedy})), testing::Not(HasSubstr("error")));
  }
  const std::string one_hot = "id,label,is_b\n" + rows_of_text(kVertices, [](int row) {
                                return fmt::format("{},c{},{:d}", row, row % 3, row % 3 == 1);
                              });
  EXPECT_THAT(outcome(with_defaults({{"edges.csv", edges}, {"nodes.csv", one_hot}})), HasSubstr("'is_b' is the label"));
  const std::string alarms = "id,label,alarm\n" + rows_of_text(2000, [](int row) {
                               return fmt::format("{},{:d},{:d}", row, row < 10, row < 20);
                             });
  EXPECT_THAT(outcome(with_defaults({{"edges.csv", edges}, {"nodes.csv", alarms}})), testing::Not(HasSubstr("error")));
  const std::string prices = "id,label,cents\n" + rows_of_text(kVertices, [](int row) {
                               return fmt::format("{},{}.5,{}50", row, row * row, row * row);
                             });
  EXPECT_THAT(outcome(with_defaults({{"edges.csv", edges}, {"nodes.csv", prices}})), HasSubstr("'cents' is the label"));
}

TEST_F(Defaults, ASplitUnderAnotherNameIsNotReplacedByADrawnOne) {
  const Files files{{"edges.csv", "source,target\n0,1\n"},
                    {"nodes.csv", vertices(",is_test", [](int row) { return row < 9 ? ",1" : ",0"; })},
                    {"test_ids.csv", "id\n1\n"}};
  EXPECT_THAT(outcome(with_defaults(files)), AllOf(HasSubstr("error"), HasSubstr("dataset.columns.ignore=is_test")));
  EXPECT_THAT(outcome(with_defaults(files, {"columns.ignore=is_test"})),
              AllOf(HasSubstr("error"), HasSubstr("test_ids.csv' would not be used")));
  EXPECT_THAT(outcome(with_defaults(files, {"columns.ignore=is_test", "columns.split=none"})),
              testing::Not(HasSubstr("error")));
}

TEST_F(Defaults, ATimeIsUsedOrAskedAbout) {
  for (const auto& [name, form] : {std::pair("event_time_ms", "16000000000{:02}"),
                                   {"when", "Wed Oct 10 20:19:{:02} +0000 2018"},
                                   {"created", "2020-01-01 10:{:02}"}}) {
    std::string rows;
    for (int row = 0; row < kVertices; ++row)
      rows += fmt::format("{},{},{}\n", row, row + 1, fmt::format(fmt::runtime(form), row));
    const DatasetOptions options =
        with_defaults({{"edges.csv", fmt::format("source,target,{}\n{}", name, rows)}}, {"task=link"});
    EXPECT_THAT(messages_of([&] { EXPECT_TRUE(load_dataset(options, Requires::labels).links.are_split_by_time); }),
                testing::AnyOf("", HasSubstr("dataset.columns.time=none")));
  }
}

TEST_F(Defaults, NoValueIsNoVertexAndAFloatsIdIsItsIntegers) {
  const auto ids_of = [&](const std::string& odd_rows, const Keys& keys) {
    const Files files{{"edges.csv", "source,target\n100000,2\n" + odd_rows}};
    return load_dataset(with_defaults(files, keys), Requires::topology).info.vertices;
  };
  for (const Keys& keys :
       {Keys{}, Keys{"relations={to: {file: edges.csv, source: {v: source}, target: {v: target}}}"}}) {
    for (const std::string cell : {"\\N", "NULL", "NaN", "nan", "NA", "<NA>", "", "100000.0", "1e+05"})
      EXPECT_EQ(ids_of("2," + cell + "\n", keys), 2) << cell;
    EXPECT_EQ(ids_of("2,0100000\n", keys), 3);
  }
}

TEST_F(Defaults, AFolderOfPartsReadsAsOneTable) {
  const std::string nodes = vertices(",f", feature);
  const std::string expected =
      outcome(with_defaults({{"nodes.csv", nodes}, {"edges.csv", "source,target\n0,1\n1,2\n2,3\n"}}));
  for (Files parts : {Files{{"edges/part-0.csv", "source,target\n0,1\n"},
                            {"edges/part-1.csv", "target,source\n2,1\n3,2\n"},
                            {"edges/part-2.csv", ""},
                            {"edges/_SUCCESS", ""}},
                      Files{{"edges.csv/part-00000", "0,1\n1,2\n"}, {"edges.csv/part-00001", "2,3\n"}},
                      Files{{"edges/source=0/data_0.csv", "target\n1\n"},
                            {"edges/source=1/data_0.csv", "target\n2\n"},
                            {"edges/source=2/data_0.csv", "target\n3\n"}}}) {
    parts["nodes.csv"] = nodes;
    EXPECT_EQ(outcome(with_defaults(parts)), expected) << parts.begin()->first;
  }
  EXPECT_THAT(outcome(with_defaults({{"edges/part-0.csv", "0,1\n"}, {"edges/part-1.parquet", "PAR1"}})),
              HasSubstr("write all parts in one form"));
}

TEST_F(Defaults, TheOrderOfRowsChangesNoEncoding) {
  constexpr int kRows = 40000;
  const auto encodings = [&](bool rising) {
    const std::string nodes = "id,label,amount\n" + rows_of_text(kRows, [&](int at) {
                                const int row = rising ? at : kRows - 1 - at;
                                return fmt::format("{},{},{}", row, row % 2, row < 36000 ? 0 : row * 97);
                              });
    return load_dataset(with_defaults({{"nodes.csv", nodes}, {"edges.csv", "source,target\n0,1\n"}}), Requires::labels)
        .info.schema.encodings;
  };
  EXPECT_EQ(encodings(true).front().kind, Encoding::log);
  EXPECT_EQ(encodings(false).front().kind, Encoding::log);
}

}  // namespace
}  // namespace graft::test
