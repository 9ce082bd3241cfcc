#include <regex>

#include "core/src/config/config_file.hpp"
#include "core/src/config/override_text.hpp"
#include "core/src/io/array_file.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "tests/support/datasets.hpp"

/// What the readers say where they could guess wrong, and that doing as they say gives the right dataset.
namespace graft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Keys = std::vector<std::string>;

/// 40 vertices in two classes with a sound split, and after their feature the `cells` of further `columns`.
std::string sound_nodes(const std::string& columns = "", const std::function<std::string(int)>& cells = {}) {
  std::string table = "id,label,split,f" + columns + "\n";
  for (int row = 0; row < 40; ++row)
    table += fmt::format("{},{},{},0.5{}\n", row, row % 2, std::array{"train", "val", "test"}[row % 3],
                         cells ? cells(row) : "");
  return table;
}

Files labelled(int rows, const std::function<std::string(int)>& label) {
  std::string table = "id;f;label\n";
  for (int row = 0; row < rows; ++row) table += fmt::format("{};1;{}\n", row, label(row));
  return {{"nodes.csv", table}, {"edges.csv", "source,target\n0,1\n"}};
}

Files labelled(const Keys& names) {
  return labelled(60, [&](int row) { return names[row % names.size()]; });
}

class Advice : public WithDataset {
 protected:
  std::string messages(const Files& files, const Keys& keys = {}, Requires required = Requires::topology) {
    options_ = place(files, keys);
    return messages_of([&] { dataset_ = load_dataset(options_, required); });
  }

  /// Adds the overrides of the last messages that start with `wanted`, as a shell would pass them, and loads again.
  std::string follow(const std::string& text, const std::string& wanted, Requires required = Requires::topology) {
    static const std::regex word(R"re('(dataset\.[\w.]+=[^']*)'|(dataset\.[\w.]+=[^\s;,]+))re");
    Config config{.dataset = options_};
    Keys overrides;
    for (auto match = std::sregex_iterator(text.begin(), text.end(), word); match != std::sregex_iterator(); ++match) {
      if (const std::string given = match->str(1) + match->str(2); given.starts_with("dataset." + wanted))
        overrides.push_back(given);
    }
    EXPECT_FALSE(overrides.empty()) << "no dataset." << wanted << " in: " << text;
    apply_overrides(config, overrides, {});
    options_ = config.dataset;
    return messages_of([&] { dataset_ = load_dataset(options_, required); });
  }

  const Dataset& dataset() const { return dataset_; }
  const DataSchema& schema() const { return dataset_.info.schema; }
  std::int64_t unlabelled() const {
    return std::ranges::count_if(dataset_.labels, [](float label) { return std::isnan(label); });
  }
  std::set<std::string> edges() const {
    std::set<std::string> all;
    for (Index target = 0; target < dataset_.graph.rows(); ++target) {
      for (const Index source : dataset_.graph[target])
        all.insert(dataset_.id_of(source) + ">" + dataset_.id_of(target));
    }
    return all;
  }

 private:
  DatasetOptions options_;
  Dataset dataset_;
};

TEST_F(Advice, SoundTablesGetNone) {
  EXPECT_EQ(
      messages({{"nodes.csv", sound_nodes()}, {"edges.csv", "source,target,weight\n0,1,2\n"}}, {}, Requires::labels),
      "");
  for (const char* header : {"u,v", "txId1,txId2", "follower_id,followee_id", "shop_a,shop_b", "id,friend_id",
                             "citing,cited", "src_id,dst_id"})
    EXPECT_EQ(messages({{"edges.csv", header + std::string("\n1,2\n2,1\n")}}), "") << header;
}

TEST_F(Advice, TheEndsAreFoundByTheirNamesWhereverTheyStand) {
  for (const char* ends : {"~from,~to", ":START_ID,:END_ID", "_from,_to", "outV,inV", "Source Node,Target Node",
                           "SRC_ID,DST_ID", "from_address,to_address", "nameOrig,nameDest", "sender,receiver",
                           "node_a,node_b", "start_node,end_node", "from,to"}) {
    const std::string source(ends, std::string_view(ends).find(','));
    const std::string target = ends + source.size() + 1;
    for (const std::string& table : {fmt::format("edge_id,{},{},kind\n7,p,q,x\n8,q,r,x\n", source, target),
                                     fmt::format("{},role,{},year\np,x,q,1\nq,y,r,2\n", source, target),
                                     fmt::format("time,{},{}\n5,q,p\n6,r,q\n", target, source)}) {
      EXPECT_THAT(messages({{"edges.csv", table}}), AllOf(HasSubstr("are not used"), Not(HasSubstr("error")))) << table;
      EXPECT_THAT(edges(), ElementsAre("p>q", "q>r")) << table;
    }
  }
  for (const char* table : {"from,to,source\n1,2,wiki\n", "id_1,id_2,target\n1,2,0\n", "u,v,start,end\n1,2,5,6\n",
                            "a,b,from_date,to_date\n1,2,5,6\n", "dst_id,src_id\n2,1\n", "user,item,f1,f2\n1,2,5,6\n",
                            "caller,callee,src_bytes,dst_bytes\n1,2,5,6\n", "a,b,source_type,target_type\n1,2,x,x\n"}) {
    EXPECT_THAT(messages({{"edges.csv", table}}), Not(HasSubstr("error"))) << table;
    EXPECT_THAT(edges(), ElementsAre("1>2")) << table;
  }
}

TEST_F(Advice, TheFirstEndOfATreesEdgesIsNoEdgeId) {
  for (const char* header : {"id,friend,since", "child_id,parent_id,since"}) {
    messages({{"edges.csv", header + std::string("\n2,1,2001\n3,1,2002\n4,2,2003\n")}});
    EXPECT_THAT(edges(), ElementsAre("2>1", "3>1", "4>2")) << header;
  }
}

TEST_F(Advice, EndsInDoubtAreRefusedWithTheKeysThatNameThem) {
  for (const char* table :
       {"id,fan,idol\n7,p,q\n8,q,r\n", "txn_id,payer,payee\n7,p,q\n8,q,r\n", "wire_id,fan,idol\n7,p,q\n8,q,r\n",
        "fan,time,idol\np,1,q\nq,2,r\n", "p\tlikes\tq\t5\nq\tlikes\tr\t6\n",
        "tx,block,from_wallet,to_wallet\n1,1,p,q\n2,1,q,r\n", "src_ip,src_port,dst_ip,dst_port\np,1,q,2\nq,3,r,4\n"}) {
    const std::string refusal = messages({{"edges.csv", table}});
    EXPECT_THAT(refusal, HasSubstr("error: ")) << table;
    EXPECT_THAT(follow(refusal, "columns."), Not(HasSubstr("error"))) << table;
    EXPECT_THAT(edges(), ElementsAre("p>q", "q>r")) << table;
  }
}

TEST_F(Advice, TwoSetsOfIdsStayApart) {
  const auto apart = ElementsAre("source:1>target:1", "source:2>target:1", "source:2>target:2");
  for (const Files& files : {Files{{"out.clubs", "% bip unweighted\n% 3 2 2\n1 1\n2 1\n2 2\n"}},
                             Files{{"clubs.edges", "%bip\r\n1\t1\r\n2\t1\r\n2\t2\r\n"}},
                             Files{{"edges.csv", ":START_ID(User),:END_ID(Film)\n1,1\n2,1\n2,2\n"}}}) {
    EXPECT_EQ(messages(files), "");
    EXPECT_THAT(edges(), apart);
  }
  for (const char* header : {"user_id,movie_id", "userId,itemId", "Customer,Product"}) {
    const Files files{{"edges.csv", header + std::string("\n1,1\n2,1\n2,2\n")}};
    EXPECT_EQ(follow(messages(files), "bipartite=true"), "");
    EXPECT_THAT(edges(), apart);
    EXPECT_EQ(follow(messages(files), "bipartite=false"), "");
    EXPECT_EQ(dataset().info.vertices, 2);
  }

  const Files typed{{"edges.csv", "source_type,source_id,target_type,target_id\nu,1,m,1\nu,2,m,1\nu,2,m,2\n"}};
  follow(messages(typed), "bipartite=true");
  EXPECT_THAT(edges(), apart);

  Files files{{"out.clubs", "% bip unweighted\n1 1\n"}, {"nodes.csv", "id,f\n1,5\n"}};
  EXPECT_THAT(follow(messages(files), "bipartite=true"), HasSubstr("must list them as source:ID and target:ID"));
  files["nodes.csv"] = "id,f\nsource:1,5\ntarget:1,6\n";
  EXPECT_EQ(messages(files, {"bipartite=true"}), "");
  EXPECT_THAT(edges(), ElementsAre("source:1>target:1"));
}

TEST_F(Advice, AnUndirectedKonectGraphGoesBothWaysOnce) {
  for (const char* undirected : {"undirected=false", "undirected=true"}) {
    EXPECT_EQ(messages({{"out.lanes", "% sym unweighted\n% 1 2 2\n1 2\n"}}, {undirected}), "");
    EXPECT_THAT(edges(), ElementsAre("1>2", "2>1"));
    EXPECT_EQ(dataset().repeated_edges, 0);
  }
  messages({{"out.roads", "% asym unweighted\n1 2\n"}});
  EXPECT_THAT(edges(), ElementsAre("1>2"));
}

TEST_F(Advice, EdgesThatUseOtherIdsAreNotDropped) {
  const std::string edges_text = "from,to\n0,1\n1,2\n";
  for (const Keys& keys : {Keys{}, Keys{"drop_unknown=true"}}) {
    for (const char* nodes : {"id,days,new_id\n91,5,2\n92,5,0\n93,6,1\n", "id,days,new_id\n1,5,2\n2,5,0\n93,6,1\n"}) {
      const std::string text = messages({{"nodes.csv", nodes}, {"edges.csv", edges_text}}, keys);
      EXPECT_THAT(text, Not(HasSubstr("drop_unknown")));
      EXPECT_THAT(follow(text, "columns.id=new_id"), HasSubstr("the column 'id' is a feature"));
      EXPECT_THAT(edges(), ElementsAre("0>1", "1>2"));
    }
    EXPECT_THAT(messages({{"nodes.csv", "id,f\na,5\n"}, {"edges.csv", edges_text}}, keys),
                AllOf(HasSubstr("no edge has both its ends there"), Not(HasSubstr("drop_unknown"))));
  }
  follow(messages({{"nodes.csv", "id,f\na,5\nb,5\nc,5\n"}, {"edges.csv", edges_text}}), "columns.id=none");
  EXPECT_THAT(edges(), ElementsAre("0>1", "1>2"));
  EXPECT_THAT(messages({{"nodes.csv", "id,f\n0,5\n1,5\n2,5\n"}, {"edges.csv", "from,to\n1,2\n2,3\n"}}),
              HasSubstr("seem to count from 1"));
  EXPECT_THAT(follow(messages({{"nodes.csv", "id,f\n0,5\n1,5\n"}, {"edges.csv", edges_text}}), "drop_unknown"),
              HasSubstr("dropped 1 of 2 edges"));
  EXPECT_THAT(messages({{"nodes.csv", "id,f\na,5\n"}, {"g.graph", "2 1\n2\n1\n"}}, {"drop_unknown=true"}),
              HasSubstr("would leave none"));
}

TEST_F(Advice, LabelsThatCannotBeClassesAreRefusedUnlessTheTaskInsists) {
  const Files captions = labelled(30, [](int row) { return fmt::format("name {}", row % 27); });
  EXPECT_THAT(messages(captions), AllOf(HasSubstr("error: "), HasSubstr("dataset.columns.label")));
  follow(messages(captions), "task=multiclass");
  EXPECT_EQ(schema().outputs, 27);
  for (const Files& amounts :
       {labelled(30, [](int row) { return std::to_string(row); }), labelled({"2019", "2020"}),
        labelled(200, [](int row) { return std::to_string(18 + (row % 60)); }), labelled({"0", "1", "999"})}) {
    EXPECT_THAT(messages(amounts), HasSubstr("error: "));
    EXPECT_THAT(follow(messages(amounts), "task=regression"), Not(HasSubstr("error")));
    EXPECT_EQ(schema().task, LabelKind::regression);
    EXPECT_THAT(follow(messages(amounts), "task=multiclass"), Not(HasSubstr("error")));
  }
  EXPECT_THAT(messages(labelled(34, [](int row) { return row < 7 ? std::to_string(row) : ""; })),
              Not(HasSubstr("error")));

  import_dataset({place(labelled({"2019", "2020"}), {"task=multiclass"})}, folder() / "imported");
  EXPECT_EQ(load_dataset({.path = folder() / "imported"}, Requires::labels).info.schema.outputs, 2021);
}

TEST_F(Advice, WhatMeansNoLabelIsNamedAndCanBeChosen) {
  for (const char* name : {"Nan", "NAN", "Inf", "Infinity"}) {
    messages(labelled({name, "Tak", "Loei"}));
    EXPECT_EQ(schema().outputs, 3) << name;
    EXPECT_EQ(unlabelled(), 0);
  }
  EXPECT_THAT(follow(messages(labelled({"nan", "eng", "fra"})), "unlabelled=\"\""), Not(HasSubstr("'nan'")));
  EXPECT_THAT(schema().output_names, ElementsAre("eng", "fra", "nan"));
  EXPECT_THAT(follow(messages(labelled({"nan", "eng", "fra"})), "unlabelled=nan"), Not(HasSubstr("'nan'")));
  EXPECT_EQ(unlabelled(), 20);
  follow(messages(labelled({"-1", "1"})), "unlabelled=\"\"");
  EXPECT_THAT(schema().output_names, ElementsAre("-1", "1"));

  for (const Keys& names : {Keys{"unknown", "2", "10"}, {"?", "2", "x"}, {"N/A", "p", "q"}}) {
    EXPECT_EQ(follow(messages(labelled(names)), "unlabelled=" + yaml_text(names[0])), "");
    EXPECT_THAT(schema().output_names, ElementsAre(names[1], names[2]));
    EXPECT_EQ(unlabelled(), 20);
  }
  EXPECT_EQ(messages(labelled({"0", "1", "255.0"}), {"unlabelled=255"}), "");
  EXPECT_EQ(schema().outputs, 2);
  EXPECT_EQ(messages(labelled({"0.5", "-999", "UNKNOWN"}), {"unlabelled=[-999, unknown]"}), "");
  EXPECT_EQ(unlabelled(), 40);
  EXPECT_THAT(messages(labelled({"a", "b"}), {"unlabelled=unkown"}), HasSubstr("no label is that"));
}

TEST_F(Advice, ArraysTakeUnlabelledValuesByNumberOrByName) {
  DatasetOptions options = place({{"README", ""}}, {"unlabelled=-100"});
  write_array(options.path / "edge_index.npy", 'i', {2, 1}, std::vector{0, 1});
  write_array(options.path / "y.npy", 'i', {3}, std::vector{1, -100, 0});
  EXPECT_THAT(spell_out(load_dataset(options, Requires::topology)), AllOf(HasSubstr("0: y 1"), HasSubstr("1: y nan")));
  write_array(options.path / "y.npy", 'i', {3}, std::vector{2, 1, 0});
  write_text_array(options.path / "class_names.npy", Keys{"a", "other", "b"});
  options.unlabelled = {"other"};
  EXPECT_THAT(spell_out(load_dataset(options, Requires::topology)),
              AllOf(HasSubstr("0: y 1"), HasSubstr("1: y nan"), HasSubstr("a/b")));
}

TEST_F(Advice, ClassNamesThatLookAlikeAreOneClass) {
  for (const Keys& names : {Keys{"caf\u00E9", "cafe\u0301"},
                            {"AB1", "\uFF21\uFF22\uFF11"},
                            {">50K", ">50K."},
                            {"\u00C9t\u00E9", "\u00E9t\u00E9"},
                            {"\u732B", "\u732B\u3002"},
                            {"dog", "dog\u00A0"},
                            {"dog", "d\u200Bog"},
                            {"\u30AB", "\uFF76"}}) {
    messages(labelled({names[0], names[0], names[1], "other"}));
    EXPECT_THAT(schema().output_names, testing::UnorderedElementsAre(names[0], "other"));
    messages(labelled(names), {"text.spelling=exact"});
    EXPECT_EQ(schema().outputs, 2) << names[1];
  }
  messages(labelled({"C", "C++", "C#", "C-", ".NET", "NET", "\xFF"}));
  EXPECT_EQ(schema().outputs, 7);
}

TEST_F(Advice, NoColumnIsDroppedUnannounced) {
  Files files{{"nodes.csv", sound_nodes()}, {"edges.csv", "source,target,amount,blank,channel\n0,1,5,,web\n"}};
  EXPECT_THAT(messages(files), HasSubstr("the columns 'amount', 'blank', 'channel' are not used"));
  EXPECT_EQ(messages(files, {"columns.ignore=[blank, channel]", "columns.weight=amount"}), "");
  EXPECT_TRUE(dataset().info.weighted);
  EXPECT_THAT(messages(files, {"columns.ignore=chanel"}), HasSubstr("there is no column 'chanel'"));
  EXPECT_THAT(messages({{"edges.csv", "0 1 5\n"}}), HasSubstr("the columns '3' are not used"));
  EXPECT_EQ(messages({{"edges.csv", "0 1 5\n"}}, {"columns.ignore=3"}), "");
  messages({{"nodes.csv", sound_nodes()}, {"edges.csv", "fan,idol\n0,1\n"}});
  EXPECT_THAT(describe_dataset(dataset(), {}), HasSubstr("(dataset.columns.source=fan)"));

  files = {{"edges.csv", "source,target\na,b\n"},
           {"nodes.csv", "id,topic,age\na,0,5\nb,1,6\n"},
           {"features.csv", "id,topic,f\na,0,7\nb,1,8\n"}};
  EXPECT_THAT(messages(files, {"columns.label=topic"}), HasSubstr("the columns 'age' are not used"));
  EXPECT_THAT(schema().feature_names, ElementsAre("f"));
  files = {{"edges.csv", "source,target\na,b\n"}, {"features.csv", "id,label,f\na,0,7\nb,1,8\n"}};
  follow(messages(files), "nodes");
  EXPECT_THAT(dataset().labels, ElementsAre(0, 1));
  files = {{"edges.csv", "source,target\n0,1\n"}, {"nodes.csv", sound_nodes()}, {"split.csv", "id,split\n1,train\n"}};
  follow(messages(files), "columns.split");
  EXPECT_EQ(dataset().info.split_sizes[kTrain], 1);
}

TEST_F(Advice, TheKeysOfTheMessagesLeadThroughAFolderOfUnusualNames) {
  std::string text = messages({{"coin_classes.csv", "txId,class\n51,unknown\n52,2\n53,1\n54,2\n55,unknown\n"},
                               {"coin_edgelist.csv", "txId1,txId2\n51,52\n52,53\n"},
                               {"coin_features.csv", "51,1,0.5\n52,1,0.25\n53,2,1.5\n54,2,0.2\n55,2,0.9\n"}},
                              {}, Requires::labels);
  for (const char* key : {"nodes", "columns.id", "columns.label", "unlabelled"})
    text = follow(text, key, Requires::labels);
  EXPECT_THAT(text, Not(HasSubstr("error")));
  EXPECT_EQ(schema().features, 2);
  EXPECT_THAT(schema().output_names, ElementsAre("1", "2"));
  EXPECT_EQ(unlabelled(), 2);
}

TEST_F(Advice, ValuesThatFloat32MergesOrThatWreckTrainingAreNamed) {
  const auto with_column = [&](double first, double step) {
    return Files{
        {"nodes.csv", sound_nodes(",my col", [=](int row) { return fmt::format(",{}", first + (row * step)); })},
        {"edges.csv", "source,target\n0,1\n"}};
  };
  for (const auto& [first, step] : {std::pair(67108864.0, 1.0), {1.7e9, 3601}, {52.52, 1e-7}, {0, 1e-50}})
    EXPECT_THAT(messages(with_column(first, step)), HasSubstr("cannot tell close values apart in the columns 'my col'"))
        << first;
  for (const auto& [first, step] : {std::pair(0.1, 0.1), {-50, 3}, {0.3, 1e-17}})
    EXPECT_EQ(messages(with_column(first, step)), "") << first;
  for (const double step : {1e5, -30.0}) {
    EXPECT_EQ(follow(messages(with_column(0, step)), "columns.ignore"), "");
    EXPECT_THAT(schema().feature_names, ElementsAre("f"));
  }
  follow(messages({{"edges.csv", "source,target\na,b\n"}, {"features.csv", "id,f,pay\na,1,50000\nb,2,70000\n"}}),
         "columns.ignore");
  EXPECT_THAT(schema().feature_names, ElementsAre("f"));
  EXPECT_THAT(messages(labelled({"50000.5", "70000.5"}), {"scale_targets=false"}, Requires::labels),
              HasSubstr("the targets have typical values"));

  const DatasetOptions options = place({{"README", ""}});
  write_array(options.path / "edge_index.npy", 'i', {2, 1}, std::vector{0, 1});
  write_array(options.path / "x.npy", 'i', {2, 2}, std::vector{1, 67108864, 2, 67108865});
  write_array(options.path / "pos.npy", 'i', {1}, std::vector{1});
  EXPECT_THAT(messages_of([&] { load_dataset(options, Requires::topology); }),
              AllOf(HasSubstr("apart in the columns '1'"), HasSubstr("the columns '1' have typical values"),
                    HasSubstr("the arrays 'pos' are not used")));
}

TEST_F(Advice, AClassThatTheDrawLeavesOutNamesTheStratifiedDraw) {
  const Files files = labelled(60, [](int row) { return row < 3 ? "rare" : "usual"; });
  int warned = 0;
  for (int seed = 0; seed < 10; ++seed) {
    const std::string text = messages(files, {"split.method=shuffled", fmt::format("split.seed={}", seed)});
    const auto has_rare = [&](Split split) { return dataset().info.class_sizes[split][0] > 0; };
    EXPECT_EQ(text.empty(), std::ranges::all_of(kSplits, has_rare));
    if (text.empty()) continue;
    ++warned;
    EXPECT_EQ(follow(text, "split.method"), "");
  }
  EXPECT_GT(warned, 0);
}

TEST_F(Advice, AGraphIsOneWayByItsShareOfReverses) {
  for (const auto& [reverses, one_way] : {std::pair(0, true), {3, true}, {20, false}, {100, false}}) {
    std::string table = "source,target\n0,0\n";
    for (int edge = 0; edge < 100; ++edge)
      table += fmt::format("{},{}\n", edge, edge + 1) + (edge < reverses ? fmt::format("{},{}\n", edge + 1, edge) : "");
    messages({{"edges.csv", table}});
    EXPECT_EQ(dataset().info.one_way, one_way) << reverses;
  }
}

TEST_F(Advice, TheLayoutOfTheTrainingFilesGivesWayToOtherFiles) {
  const Keys trained{"columns={id: shop, label: kind, source: b, target: a, weight: shared, ignore: [old, 9]}",
                     "text={separator: semicolon, decimal: comma}"};
  const auto read_inherited = [&](const Files& files) {
    DatasetOptions options = place(files, trained);
    for (const char* key : {"columns.id", "columns.label", "columns.source", "columns.target", "columns.weight",
                            "columns.ignore", "text.separator", "text.decimal"})
      options.inherited.insert(std::string("dataset.") + key);
    return spell_out(load_dataset(options, Requires::labels));
  };
  const Files usual{{"nodes.csv", "id,label,f\np,x,1.25\nq,y,2\n"}, {"edges.csv", "source,target,weight\np,q,3\n"}};
  EXPECT_EQ(read_inherited(usual), read(usual));
  EXPECT_EQ(read_inherited({{"nodes.csv", "shop\tkind\told\tf\np\tx\t7\t1,250\nq\ty\t7\t2\n"},
                            {"edges.csv", "a;b;shared\nq;p;3\n"}}),
            read(usual));
}

TEST_F(Advice, AForeignFileIsNamedInAnyRole) {
  const std::string pickle("\x80\x02}q\0", 5);
  for (const Files& files : {Files{{"ind.toy.graph", pickle}}, Files{{"data.pkl", pickle}},
                             Files{{"edges.csv", "1,2"}, {"nodes.csv", pickle}}})
    EXPECT_THAT(messages(files), HasSubstr("this is a Python pickle"));
  EXPECT_THAT(messages({{"edges.csv", "<!DOCTYPE html><html>"}}), HasSubstr("web page"));
  EXPECT_THAT(messages({{"edges.csv", "1,2"}, {"nodes.csv", "PAR1\x15"}}), HasSubstr("give it the ending .parquet"));
}

}  // namespace
}  // namespace graft::test
