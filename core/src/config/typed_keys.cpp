#include "core/src/config/typed_keys.hpp"

namespace graft {
namespace {

RelationEnd read_key(const YamlValue& value) {
  if (!value.node().IsMap() || value.node().size() != 1)
    value.reject("one type with the columns of its key, as in {user: user_id}");
  const auto entry = *value.node().begin();
  return {entry.first.Scalar(), value.child(entry.second, value.key(), entry.first).texts()};
}

/// Without dataset.path, the tables lie beside the configuration.
void default_to_own_folder(const YamlValue& value, DatasetOptions& options) {
  if (options.path.empty()) options.path = value.child(YAML::Node("."), value.key(), value.node()).path();
}

/// Reads the fields of the one entry that a key is in.
class EntryReader {
 public:
  EntryReader(const YamlValue& value, const std::string& section, const DatasetOptions& options)
      : value_(&value),
        prefix_(value.key().substr(0, value.key().find('.', section.size())) + "."),
        name_(prefix_.substr(section.size(), prefix_.size() - section.size() - 1)) {
    if (name_.empty() || name_.find(':') != std::string::npos)
      throw InputError(value.location(), "the name '" + name_ + "' is empty or has a colon; choose another");
    constexpr std::size_t kMostEntries = 1000;
    if (std::max(options.vertices.size(), options.relations.size()) > kMostEntries)
      throw InputError(value.location(),
                       "there are over 1000 types or relations, which is the limit here; list the edges in one table, "
                       "with a column called relation");
  }

  const std::string& name() const { return name_; }

  void text(const std::string& key, std::string& target) {
    fields_.push_back(
        {prefix_ + key, [&](const YamlValue& value) { target = value.node().IsNull() ? "" : value.text(); }});
  }
  void texts(const std::string& key, std::vector<std::string>& target) {
    fields_.push_back({prefix_ + key, [&](const YamlValue& value) { target = value.texts(); }});
  }
  /// Calls `read(name, value)` for each key under `key`.
  void any_under(const std::string& key, const std::function<void(const std::string&, const YamlValue&)>& read) {
    fields_.push_back({prefix_ + key + ".*", [read, start = prefix_.size() + key.size() + 1](const YamlValue& value) {
                         read(value.key().substr(start), value);
                       }});
  }
  /// A type alone, or a type with the columns of its key.
  void end(const std::string& key, RelationEnd& target) {
    fields_.push_back({prefix_ + key, [&](const YamlValue& value) {
                         target = value.node().IsScalar() ? RelationEnd{value.text()} : read_key(value);
                       }});
    any_under(key, [&](const std::string& type, const YamlValue& value) { target = {type, value.texts()}; });
  }
  /// A column, or a type with the columns of its key.
  void time(TimeOptions& target) {
    fields_.push_back({prefix_ + "time", [&](const YamlValue& value) {
                         target = {};
                         if (value.node().IsScalar()) target.column = value.text();
                         if (!value.node().IsScalar() && !value.node().IsNull()) target.key = read_key(value);
                       }});
    any_under("time",
              [&](const std::string& type, const YamlValue& value) { target = {.key = {type, value.texts()}}; });
  }

  void read() const { read_fields(*value_, fields_, value_->key()); }

 private:
  const YamlValue* value_;
  std::string prefix_;
  std::string name_;
  std::vector<Field> fields_;
};

YAML::Node empty_mapping() { return in_one_line(YAML::NodeType::Map); }

void set_unless_empty(YAML::Node& node, const char* key, const auto& value) {
  if (!value.empty()) node[key] = value;
}

void set_end(YAML::Node& node, const char* key, const RelationEnd& end) {
  if (!end.type.empty()) node[key][end.type] = end.columns;
}

void set_time(YAML::Node& node, const TimeOptions& time) {
  set_unless_empty(node, "time", time.column);
  set_end(node, "time", time.key);
}

}  // namespace

void read_vertex_type_key(const YamlValue& value, DatasetOptions& options) {
  EntryReader entry(value, "dataset.vertices.", options);
  default_to_own_folder(value, options);
  VertexTypeOptions& type = options.vertices[entry.name()];
  entry.text("file", type.file);
  entry.texts("id", type.id);
  entry.texts("label", type.label);
  entry.text("split", type.split);
  entry.texts("features", type.features);
  entry.texts("ignore", type.ignore);
  entry.time(type.time);
  entry.any_under("encode", [&](const std::string& column, const YamlValue& kind) {
    type.encode[column] = kind.choice<Encoding>();
  });
  entry.read();
}

void read_relation_key(const YamlValue& value, DatasetOptions& options) {
  EntryReader entry(value, "dataset.relations.", options);
  default_to_own_folder(value, options);
  RelationOptions& relation = options.relations[entry.name()];
  entry.text("file", relation.file);
  entry.end("source", relation.source);
  entry.end("target", relation.target);
  entry.time(relation.time);
  entry.text("split", relation.split);
  entry.read();
}

void read_labels_key(const YamlValue& value, DatasetOptions& options) {
  EntryReader entry(value, "dataset.", options);
  LabelOptions& labels = options.labels;
  entry.text("file", labels.file);
  entry.end("vertex", labels.vertex);
  entry.end("source", labels.source);
  entry.end("target", labels.target);
  entry.texts("label", labels.label);
  entry.text("split", labels.split);
  entry.time(labels.time);
  entry.read();
}

YAML::Node yaml_of(const std::map<std::string, VertexTypeOptions>& types) {
  YAML::Node all = empty_mapping();
  for (const auto& [name, type] : types) {
    YAML::Node node = empty_mapping();
    set_unless_empty(node, "file", type.file);
    set_unless_empty(node, "id", type.id);
    set_unless_empty(node, "label", type.label);
    set_unless_empty(node, "split", type.split);
    set_unless_empty(node, "features", type.features);
    set_unless_empty(node, "ignore", type.ignore);
    set_time(node, type.time);
    for (const auto& [column, kind] : type.encode) node["encode"][column] = name_of(kind);
    all[name] = node;
  }
  return all;
}

YAML::Node yaml_of(const std::map<std::string, RelationOptions>& relations) {
  YAML::Node all = empty_mapping();
  for (const auto& [name, relation] : relations) {
    YAML::Node node = empty_mapping();
    set_unless_empty(node, "file", relation.file);
    set_end(node, "source", relation.source);
    set_end(node, "target", relation.target);
    set_time(node, relation.time);
    set_unless_empty(node, "split", relation.split);
    all[name] = node;
  }
  return all;
}

YAML::Node yaml_of(const LabelOptions& labels) {
  YAML::Node node = empty_mapping();
  set_unless_empty(node, "file", labels.file);
  set_end(node, "vertex", labels.vertex);
  set_end(node, "source", labels.source);
  set_end(node, "target", labels.target);
  set_unless_empty(node, "label", labels.label);
  set_unless_empty(node, "split", labels.split);
  set_time(node, labels.time);
  return node;
}

}  // namespace graft
