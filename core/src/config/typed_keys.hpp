#pragma once

#include "core/src/config/dataset_options.hpp"
#include "core/src/io/yaml_fields.hpp"

/// The keys under dataset.vertices, dataset.relations and dataset.labels, which describe tables.
namespace graft {

/// `value` is of any key under them.
void read_vertex_type_key(const YamlValue& value, DatasetOptions& options);
void read_relation_key(const YamlValue& value, DatasetOptions& options);
void read_labels_key(const YamlValue& value, DatasetOptions& options);

YAML::Node yaml_of(const std::map<std::string, VertexTypeOptions>& types);
YAML::Node yaml_of(const std::map<std::string, RelationOptions>& relations);
YAML::Node yaml_of(const LabelOptions& labels);

}  // namespace graft
