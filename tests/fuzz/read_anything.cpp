#include <spdlog/spdlog.h>

#include <algorithm>
#include <functional>

#include "core/src/cluster/cluster.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/io/files.hpp"
#include "core/src/io/safetensors.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/tools/tools.hpp"
#include "tests/fuzz/read_anything.hpp"

namespace graft::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr std::string_view kBetweenFiles = "\n--\n";

struct Case {
  std::vector<std::pair<std::string, std::string>> files;
  std::function<void(const fs::path&)> read;
};

template <class T>
std::string npy(const std::string& type, const std::string& shape, const std::vector<T>& values) {
  const std::string header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + "}";
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header +
         serialize(values).substr(sizeof(std::uint64_t));
}

std::function<void(const fs::path&)> dataset(std::optional<LabelKind> task = {}) {
  return [task](const fs::path& folder) {
    const DatasetOptions options{.path = folder,
                                 .undirected = task ? Undirected::on : Undirected::automatic,
                                 .task = task,
                                 .merge_weights = task ? MergeWeights::sum : MergeWeights::none};
    describe_dataset(read_to_describe({options}), options);
    load_dataset(
        options, Requires::labels,
        task == LabelKind::multilabel ? DataSchema{LabelKind::multilabel, 0, 3, {}, {"c", "b", "a"}} : DataSchema());
  };
}

void read_encoded(const fs::path& folder) {
  const DatasetOptions options{.path = folder, .encode = {.scope = EncodeScope::all}};
  const Dataset dataset = load_dataset(options, Requires::labels);
  if (dataset.edge_features) merge_edge_features(dataset);
  load_dataset(options, Requires::features, notes_from_json(to_json(WeightNotes{dataset.info.schema, {}}), {}).schema);
}

void read_topology(const fs::path& folder) { describe_dataset(read_to_describe({{.path = folder}}), {}); }

std::vector<Case> make_cases() {
  using Ints = std::vector<std::int32_t>;
  const std::string edges = "source,target,weight\na,007,0.5\n007,\"c,d\",2\n";
  const std::string notes =
      R"({"__metadata__":{"graft":"{\"version\":1,\"task\":\"multiclass\",\"features\":1,\"outputs\":1,\"feature_names\":[],\"output_names\":[\"a\"]}"},)"
      R"("w":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}})";
  return {
      {{{"edges.csv", edges},
        {"nodes.csv",
         "Title\n# note\nid;label;split;f;name\na;x;train;0,5;A\n007;y;val;1;\"B \"\"b\"\"\nc\"\nc,d;;;2;C\n"}},
       dataset()},
      {{{"edges.csv", edges}, {"nodes.csv", "id\tlabel\tf\na\ta|b\t1\n007\tb\t2\nc,d\t\t3\n"}},
       dataset(LabelKind::multilabel)},
      {{{"g.cites", "1 2\n2 3\n"}, {"g.content", "1 0 1 0.5\n2 1 0 1.5\n3 1 1 nan\n"}}, dataset(LabelKind::regression)},
      {{{"g_edges.csv", "id_1,id_2\n0,1\n"},
        {"g_target.csv", "id,name,kind\n0,a,0\n1,b,1\n"},
        {"g_features.json", R"({"1": [0, 3], "0": []})"}},
       dataset()},
      {{{"edges.csv", "source,target,kind,km\na,b,x,1.5\nb,c,y,\n"},
        {"nodes.csv",
         "id,label,split,n,tags,day,v,note\na,x,train,1.5,p|q,2020-01-31 17:05+02:00,\"[1, 2]\",one two three\n"
         "b,y,train,,q,23 Apr 1999,\"[3, 4]\",four five six\nc,x,val,7,,31/01/2020,,\n"}},
       read_encoded},
      {{{"edges.csv", "0,1\n"},
        {"nodes.csv", "id,label\n0,x\n1,y\n"},
        {"features.csv", "id,feature_id,value\n0,3,1\n1,0,0.5\n"}},
       dataset()},
      {{{"edge_index.npy", npy("<i4", "(2, 1)", Ints{0, 1})},
        {"edge_attr.npy", npy("<i4", "(1, 2)", Ints{5, 6})},
        {"y.npy", npy("<i4", "(2,)", Ints{0, 1})},
        {"x_shape.npy", npy("<i4", "(2,)", Ints{2, 3})},
        {"x_indptr.npy", npy("<i4", "(3,)", Ints{0, 1, 2})},
        {"x_indices.npy", npy("<i4", "(2,)", Ints{2, 0})},
        {"x_data.npy", npy("<i4", "(2,)", Ints{1, 1})}},
       read_encoded},
      {{{"train.txt", "0 1 2 3\n1 0\n2 4 5\n"}, {"test.txt", "0 4\n2 0 1\n"}}, dataset(LabelKind::link)},
      {{{"edges.csv", "head,relation,tail,split\na,r,b,train\nb,s,c,train\nc,r,d,test\nd,s,e,\n"}},
       dataset(LabelKind::link)},
      {{{"g.nt", "<a> <r> \"x\\\" y\"@en .\n_:b <s> <a> .\n"}, {"train.tsv", "id\tlabel\na\tp\n_:b\tq\n"}}, dataset()},
      {{{"raw/num-node-dict.csv", "p,a\n2,1\n"},
        {"raw/relations/a___w___p/edge.csv", "0,1\n"},
        {"raw/node-feat/p/node-feat.csv", "1\n2\n"},
        {"raw/node-label/p/node-label.csv", "0\n1\n"}},
       dataset()},
      {{{"edge_index.npy", npy("<i4", "(2, 2)", Ints{0, 1, 2, 2})},
        {"edge_type.npy", npy("<i4", "(2,)", Ints{0, 2})},
        {"node_type.npy", npy("<i4", "(4,)", Ints{0, 0, 1, 1})}},
       dataset(LabelKind::link)},
      {{{"web.txt", "# Nodes: 3\r\n# FromNodeId\tToNodeId\r\n5\t1\r\n1\t9\r\n"}}, read_topology},
      {{{"g.graph", "% note\n4 2 011 2\n1 1 2 5\n1 1 1 5 3 2\n1 1 2 2\n0 0\n"}}, read_topology},
      {{{"g.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 3 1e1\n"}}, read_topology},
      {{{"g.edge", serialize(Ints{0, 1, 2, 1}).substr(8)},
        {"g.labeltable", "0 0\n1 1\n2 1\n"},
        {"g.mask", "0 train\n1 train\n2 eval\n"},
        {"g.featuretable", "2 1 0\n0 0.5 1\n1 2 2\n"}},
       dataset()},
      {{{"raw/num-node-list.csv", "3\n"},
        {"raw/edge.csv", "0,1\n1,2\n"},
        {"raw/edge-feat.csv", "0.5,1\n1,2\n"},
        {"raw/node-label.csv", "0,1\n1,1\nnan,0\n"},
        {"split/s/train.csv", "0\n"},
        {"split/s/valid.csv", "1\n"},
        {"split/s/test.csv", "2\n"}},
       dataset()},
      {{{"edge_index.npy", npy("<i4", "(2, 3)", Ints{0, 1, 2, 1, 2, 0})},
        {"x.npy", npy("<i4", "(3, 1)", Ints{1, 2, 3})},
        {"y.npy", npy("<i4", "(3,)", Ints{0, 1, -1})},
        {"ids.npy", npy("<U1", "(3,)", Ints{'a', 0x4e2d, 'c'})},
        {"class_names.npy", npy("|S4", "(2,)", Ints{'p', 'q'})},
        {"train_mask.npy", npy("<i4", "(3, 2)", Ints{1, 0, 1, 1, 0, 0})}},
       dataset()},
      {{{"adj_shape.npy", npy("<i4", "(2,)", Ints{2, 2})},
        {"adj_indptr.npy", npy("<i4", "(3,)", Ints{0, 1, 1})},
        {"adj_indices.npy", npy("<i4", "(1,)", Ints{1})},
        {"attr_shape.npy", npy("<i4", "(2,)", Ints{2, 3})},
        {"attr_indptr.npy", npy("<i4", "(3,)", Ints{0, 1, 2})},
        {"attr_indices.npy", npy("<i4", "(2,)", Ints{2, 0})},
        {"attr_data.npy", npy("<i4", "(2,)", Ints{1, 1})},
        {"labels.npy", npy("<i4", "(2,)", Ints{1, 0})}},
       dataset()},
      {{{"w", serialize(notes) + "12345678"}},
       [](const fs::path& folder) { notes_from_json(read_safetensors(folder / "w").metadata["graft"], {}); }},
      {{{"parts", "id,part\nb,1\na,0\n"}},
       [](const fs::path& folder) { read_parts(folder / "parts", {.info = {.vertices = 2}, .ids = {"a", "b"}}, 2); }},
      {{{"c.yaml",
         "ranks:\n  - {count: 3, dense_gflops: 4, mbit: [1, 2]}\nuplinks: [{ranks: [0], mbit: 5}]\npairs: [{ranks: [1, "
         "2], mbit: 2}]\n"}},
       [](const fs::path& folder) { to_yaml(read_cluster(folder / "c.yaml")); }},
      {{{"j.yaml",
         "dataset: {path: a, columns: {label: [x, y]}}\nmodel:\n  options: {a: 1}\ntrain: {class_weights: [1, 2], "
         "metrics: loss}\nsweep: {train.lr: [1, 2], dataset: {encode: [auto, {a: log}]}}\n"}},
       [](const fs::path& folder) { to_yaml(read_config(folder / "j.yaml", {}, std::vector<std::string>{"gcn"})); }},
  };
}

const std::vector<Case>& cases() {
  static const std::vector<Case> all = make_cases();
  return all;
}

}  // namespace

std::vector<std::string> sample_inputs() {
  std::vector<std::string> inputs;
  for (const Case& sample : cases()) {
    std::string& input = inputs.emplace_back(1, static_cast<char>(inputs.size()));
    for (const auto& [name, content] : sample.files) input.append(content).append(kBetweenFiles);
  }
  return inputs;
}

bool read_anything(std::string_view input, const fs::path& folder) {
  if (input.empty()) return false;
  spdlog::set_level(spdlog::level::off);
  const std::size_t index = static_cast<unsigned char>(input.front()) % cases().size();
  const fs::path own = folder / std::to_string(index);
  input.remove_prefix(1);
  for (const auto& [name, content] : cases()[index].files) {
    const std::size_t end = std::min(input.size(), input.find(kBetweenFiles));
    fs::create_directories((own / name).parent_path());
    fs::remove(own / name);  // replacing a file would make some file systems write it out
    write_file(own / name, input.substr(0, end));
    input.remove_prefix(std::min(input.size(), end + kBetweenFiles.size()));
  }
  try {
    cases()[index].read(own);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace graft::test
