#include "core/src/config/config_file.hpp"

#include <algorithm>
#include <regex>

#include "core/src/config/config_schema.hpp"
#include "core/src/config/earlier_defaults.hpp"
#include "core/src/io/byte_source.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/io/files.hpp"
#include "core/src/io/output_folder.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

/// Whether a file that is not named .yaml starts as a configuration does: with a key, or with nothing but comments.
bool starts_with_a_key(const std::string& head) {
  static const std::regex yaml(R"re(^(\s*["']?[\w.]+["']?\s*:([\s{\[]|$)|---|%YAML))re");
  static const std::regex json(R"re(^\s*\{\s*["']?(\w*))re");
  for (std::size_t at = head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;;
       at = head.find_first_of("\r\n", at)) {
    at = head.find_first_not_of(" \t\r\n", at);
    if (at == std::string::npos) return true;
    if (head[at] == '#') continue;
    const std::string rest = head.substr(at, 200);
    std::smatch first;
    if (!std::regex_search(rest, first, json)) return std::regex_search(rest, yaml);
    return std::ranges::any_of(keys_of({}), [&](const Key& key) { return key.name.starts_with(first.str(1)); });
  }
}

/// Whether what stands in the place of CONFIG is a dataset. Throws InputError if it is no configuration either.
bool names_a_dataset(const fs::path& path) {
  static const std::set<std::string> endings{
      ".npz",    ".gz",    ".csv", ".tsv",      ".txt", ".el",  ".edges", ".edge",    ".cites", ".content", ".graph",
      ".mgraph", ".metis", ".mtx", ".edgelist", ".tab", ".dat", ".self",  ".parquet", ".pq",    ".nt",      ".inter"};
  const std::string ending = lower_case(path.extension().string());
  if (std::error_code absent; fs::is_directory(path, absent) || endings.contains(ending)) return true;

  const std::string head = read_head(path);
  if (konect_kind(head)) return true;
  const bool is_utf16 = head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF");  // which YAML allows
  if (is_utf16 || starts_with_a_key(head)) return false;
  refuse_foreign_file(path, head);
  if (ending == ".yaml" || ending == ".yml") return false;
  throw InputError({path},
                   "the format is unknown: it is no YAML configuration, and its ending is none of a dataset's; give a "
                   "table of edges the ending .csv or name it with dataset.edges, a METIS graph the ending .graph, and "
                   "a Matrix Market file .mtx");
}

fs::path full_name(const fs::path& path) {
  const fs::path name = fs::absolute(path).lexically_normal();
  return name.has_filename() ? name : name.parent_path();
}

void read_yaml(const fs::path& path, Config& config, std::span<const std::string> model_types) {
  read_fields(YamlValue::parse(read_file(path), {path, path.parent_path()}),
              ConfigSchema(config, model_types).fields());
  if (file_starts_with(path, kRunConfigTitle)) take_earlier_defaults(config);
}

/// Settles what depends on several keys.
void complete(Config& config, const fs::path& origin) {
  // Files that the user names take the place of a generated graph.
  if (!config.dataset.path.empty() || !config.dataset.edges.empty() || !config.dataset.split_edges.front().empty())
    config.dataset.generate.vertices = 0;
  if (dataset_path(config.dataset).empty())
    throw InputError({origin}, "dataset.path is missing; name the dataset's file or folder");
  check_config(config, origin);
  if (std::error_code absent; fs::is_directory(config.model.init_from, absent))
    config.model.init_from /= "best.safetensors";
  if (config.output.empty()) config.output = fs::absolute("runs" / full_name(origin).stem());
}

void store(YAML::Node section, const std::string& key, const YAML::Node& value) {
  if (const auto dot = key.find('.'); dot == std::string::npos) {
    section[key] = value;
  } else {
    store(section[key.substr(0, dot)], key.substr(dot + 1), value);
  }
}

}  // namespace

void apply_overrides(Config& config, std::span<const std::string> overrides, std::span<const std::string> model_types) {
  const ConfigSchema schema(config, model_types);
  for (const std::string& text : overrides) {
    const YamlOrigin origin{.name = "override '" + text + "'", .has_lines = false};
    // A column's name may have this sign, and its kind has none.
    const auto equals =
        text.substr(0, text.find('=')).find(".encode.") == std::string::npos ? text.find('=') : text.rfind('=');
    if (equals == std::string::npos || equals == 0)
      throw InputError({origin.name}, "expected KEY=VALUE, as in train.epochs=10");
    const std::string key = text.substr(0, equals);
    read_fields(YamlValue::parse(text.substr(equals + 1), origin, key), schema.fields(), key);
  }
}

void take_earlier_defaults(Config& config) {
  std::set<std::string> given = config.given;
  std::map<std::string, std::string> recorded = in_brief(config);
  std::erase_if(recorded,
                [&](const auto& entry) { return !given.contains(entry.first) && entry.first != "dataset.relations"; });
  if (config.model.by_relation == Toggle::automatic) recorded["model.by_relation"] = "auto";
  for (const auto& [key, value] : earlier_defaults_for(recorded))
    apply_overrides(config, std::array{Choice{key, value}.assignment()}, {});
  for (const auto& [key, value] : earlier_model_defaults()) given.insert(key);  // so that none is chosen
  config.given = given;
}

Config with_choices(Config config, std::span<const Choice> choices, std::span<const std::string> model_types) {
  const ConfigSchema schema(config, model_types);
  for (const Choice& choice : choices) {
    if (!choice.value.empty())
      read_fields(YamlValue::parse(choice.value, {.name = choice.assignment(), .has_lines = false}, choice.key),
                  schema.fields(), choice.key);
  }
  return config;
}

Config read_config(const fs::path& path, std::span<const std::string> overrides,
                   std::span<const std::string> model_types) {
  Config config;
  if (names_a_dataset(path)) {
    config.dataset.path = full_name(path);
  } else {
    read_yaml(path, config, model_types);
  }
  apply_overrides(config, overrides, model_types);
  complete(config, path);
  return config;
}

Config read_config(MemoryArrays arrays, std::span<const std::string> overrides,
                   std::span<const std::string> model_types) {
  Config config;
  apply_overrides(config, overrides, model_types);
  if (!dataset_path(config.dataset).empty() || !config.dataset.nodes.empty() || !config.dataset.features.empty())
    throw InputError("the data is given both as arrays and by a key under dataset; keep one");
  config.dataset.arrays = std::move(arrays);
  complete(config, dataset_path(config.dataset));
  return config;
}

std::optional<Config> read_run_config(const fs::path& folder, std::span<const std::string> overrides,
                                      std::span<const std::string> model_types) {
  if (!file_starts_with(folder / "config.yaml", kRunConfigTitle)) return {};
  // The results are still those of the run before, if a later one has not got to its own.
  const fs::path earlier = folder / (std::string("config.yaml") + kEarlierEnding);
  Config run;
  read_yaml(fs::exists(earlier) && fs::exists(folder / "summary.json") ? earlier : folder / "config.yaml", run,
            model_types);
  Config asked;
  apply_overrides(asked, overrides, model_types);

  Config config{.dataset = run.dataset,
                .model = run.model,
                .link = run.link,
                .train = {.metrics = run.train.metrics},
                .output = full_name(folder)};
  config.model.init_from = config.output;
  if (!dataset_path(asked.dataset).empty()) {
    for (const auto file :
         {&DatasetOptions::path, &DatasetOptions::edges, &DatasetOptions::nodes, &DatasetOptions::features})
      (config.dataset.*file).clear();
  }
  apply_overrides(config, overrides, model_types);
  complete(config, folder);
  return config;
}

std::string to_yaml(const Config& config) {
  const YAML::Node values(YAML::NodeType::Map);
  for (const Key& key : keys_of(config)) {
    if (!config.dataset.inherited.contains(key.name)) store(values, key.name, key.value);
  }
  return YAML::Dump(values) + "\n";
}

std::map<std::string, std::string> in_brief(const Config& config) {
  std::map<std::string, std::string> brief;
  for (const Key& key : keys_of(config)) brief[key.name] = key.brief;
  return brief;
}

std::string settings_under(const Config& config, const std::vector<std::string>& prefixes,
                           const std::set<std::string>& left_out) {
  std::string text;
  for (const Key& key : keys_of(config)) {
    const auto is_under = [&](const std::string& prefix) { return key.name.starts_with(prefix); };
    if (std::ranges::any_of(prefixes, is_under) && !left_out.contains(key.name)) text += YAML::Dump(key.value) + "\n";
  }
  return text;
}

void check_config(const Config& config, const fs::path& origin) {
  if (config.dataset.split.train + config.dataset.split.val > 1 + 1e-9)
    throw InputError({origin}, "dataset.split.train and dataset.split.val add up to more than 1; lower one");
  if (config.train.patience > 0 && config.train.eval_every == 0)
    throw InputError({origin}, "train.patience needs evaluations; set train.eval_every to 1 or more");
}

Config parse_config(const std::string& yaml, std::span<const std::string> model_types) {
  Config config;
  read_fields(YamlValue::parse(yaml, {"the configuration of rank 0"}), ConfigSchema(config, model_types).fields());
  return config;
}

}  // namespace graft
