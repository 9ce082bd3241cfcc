#include "core/src/config/earlier_defaults.hpp"

namespace graft {

std::map<std::string, std::string> earlier_defaults_for(const std::map<std::string, std::string>& recorded) {
  if (recorded.contains("dataset.scale_targets")) return {};  // which came with the present defaults
  const auto value_of = [&](const char* key) { return recorded.contains(key) ? recorded.at(key) : "~"; };
  std::map<std::string, std::string> values{{"dataset.undirected", "false"},    {"dataset.encode", "none"},
                                            {"dataset.scale_targets", "false"}, {"dataset.feature_order", "table"},
                                            {"dataset.text.spelling", "exact"}, {"dataset.split.method", "shuffled"},
                                            {"dataset.split.isolate", "true"},  {"train.favor_rare_class", "false"}};
  std::erase_if(values, [&](const auto& entry) { return recorded.contains(entry.first); });
  if (value_of("dataset.columns.time") == "~") values["dataset.columns.time"] = "none";
  const bool names_relations = value_of("dataset.task") == "link" || value_of("dataset.columns.relation") != "~" ||
                               value_of("dataset.relations") != "{}";
  if (value_of("model.by_relation") == "auto" && !names_relations) values["model.by_relation"] = "false";
  return values;
}

std::map<std::string, std::string> earlier_model_defaults() {
  return {{"model.type", "gcn"}, {"model.embedding", "0"}, {"link.decoder", "dot"}};
}

}  // namespace graft
