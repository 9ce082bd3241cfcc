#include "datasets/src/data/data_schema.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "datasets/src/data/features.hpp"

namespace graft {
namespace {

constexpr int kVersion = 3;

bool fits(std::int64_t count, const std::vector<std::string>& names, std::int64_t limit) {
  return count > 0 && count <= limit && (names.empty() || std::ssize(names) == count);
}

nlohmann::json json_of_encodings(const DataSchema& schema) {
  nlohmann::json json{{"encodings", schema.encodings}, {"edge_encodings", schema.edge_encodings}};
  if (!schema.types.vertices.empty() || !schema.types.relations.empty()) json["types"] = schema.types;
  return json;
}

void read_encodings(const nlohmann::json& stored, DataSchema& schema) {
  schema.encodings = stored.value("encodings", Encodings());
  schema.edge_encodings = stored.value("edge_encodings", Encodings());
  schema.types = stored.value("types", GraphTypes());
}

std::string json_text(const nlohmann::json& json) {
  try {
    return json.dump();
  } catch (const nlohmann::json::type_error&) {
    throw InputError("a class name, a category or a column name of the dataset is not UTF-8; save the file as UTF-8");
  }
}

bool is_consistent(const DataSchema& schema) {
  const Thresholds& thresholds = schema.thresholds;
  const std::int64_t decisions =
      schema.task == LabelKind::multilabel ? schema.outputs : (schema.has_two_classes() ? 1 : 0);
  const TargetScale& scale = schema.target_scale;
  const bool scale_fits =
      scale.deviations.size() == scale.means.size() &&
      (scale.empty() || (schema.task == LabelKind::regression && std::ssize(scale.means) == schema.outputs));
  const TimeSchema& times = schema.times;
  const auto are_below = [](const std::vector<Index>& numbers, Index limit) {
    return std::ranges::all_of(numbers, [&](Index number) { return number >= 0 && number < limit; });
  };
  const bool times_fit = times.typical_age > 0 && times.step >= 0 &&
                         are_below(times.dated_types, std::max(1, count_of(schema.types.vertices))) &&
                         are_below(times.dated_relations, schema.types.relation_count());
  return scale_fits && times_fit &&
         (width_of(schema.encodings) == 0 || width_of(schema.encodings) == schema.features) &&
         (width_of(schema.edge_encodings) == 0 || width_of(schema.edge_encodings) == schema.edge_features) &&
         schema.edge_features >= 0 && schema.edge_features <= kMaxFeatures &&
         (thresholds.positive_class == 0 || thresholds.positive_class == 1) &&
         (thresholds.log_odds.empty() || std::ssize(thresholds.log_odds) == decisions);
}

}  // namespace

std::string to_json(const WeightNotes& notes) {
  const DataSchema& schema = notes.schema;
  const TrainingData& training = schema.training;
  nlohmann::json json{{"version", kVersion},
                      {"task", name_of(schema.task)},
                      {"features", schema.features},
                      {"outputs", schema.outputs},
                      {"feature_names", schema.feature_names},
                      {"output_names", schema.output_names},
                      {"config", notes.keys},
                      {"feature_shift", training.shift},  // JSON's null, if it is NaN
                      {"weighted", training.weighted},
                      {"one_way", training.one_way},
                      {"split_hash", training.split_hash},
                      {"features_are_degrees", schema.features_are_degrees},
                      {"edge_features", schema.edge_features},
                      {"positive_class", schema.thresholds.positive_class},
                      {"thresholds", schema.thresholds.log_odds}};
  json.update(json_of_encodings(schema));
  if (!schema.target_scale.empty())
    json.update({{"target_means", schema.target_scale.means}, {"target_deviations", schema.target_scale.deviations}});
  if (schema.times.is_dated) json["times"] = schema.times;
  if (schema.labels_pairs) json["labels_pairs"] = true;
  if (notes.seen) json["seen"] = notes.seen->to_text();
  if (notes.ids_hash != 0) json.update({{"vertex_ids", notes.vertex_ids}, {"ids_hash", notes.ids_hash}});
  return json_text(json);
}

WeightNotes notes_from_json(const std::string& json, const Location& where) {
  const auto damaged = [&] {
    return InputError(where, "Graft's notes in its metadata are damaged; copy the file again");
  };
  try {
    const auto stored = nlohmann::json::parse(json);
    const int version = stored.at("version").get<int>();
    if (version < 1) throw damaged();
    if (version > kVersion) throw InputError(where, "a newer Graft wrote it; use that version");
    const auto* const task = std::ranges::find(kLabelKindNames, stored.at("task").get<std::string>());
    DataSchema schema{static_cast<LabelKind>(task - kLabelKindNames.data()), stored.at("features").get<std::int64_t>(),
                      stored.at("outputs").get<std::int64_t>()};
    stored.at("feature_names").get_to(schema.feature_names);
    stored.at("output_names").get_to(schema.output_names);
    if (task == kLabelKindNames.end() ||
        (schema.features != 0 && !fits(schema.features, schema.feature_names, kMaxFeatures)) ||
        !fits(schema.outputs, schema.output_names, kMaxClasses)) {
      throw damaged();
    }
    if (version == 1) return {schema};

    const nlohmann::json& shift = stored.at("feature_shift");
    schema.training = {.is_known = true,
                       .shift = shift.is_null() ? NAN : shift.get<float>(),
                       .weighted = stored.at("weighted").get<bool>(),
                       .one_way = stored.at("one_way").get<bool>(),
                       .split_hash = stored.value("split_hash", std::uint64_t{0})};
    read_encodings(stored, schema);
    schema.features_are_degrees = stored.value("features_are_degrees", false);
    schema.edge_features = stored.value("edge_features", std::int64_t{0});
    schema.thresholds = {stored.value("positive_class", std::int64_t{1}),
                         stored.value("thresholds", std::vector<double>())};
    schema.target_scale = {stored.value("target_means", std::vector<double>()),
                           stored.value("target_deviations", std::vector<double>())};
    schema.times = stored.value("times", TimeSchema());
    schema.labels_pairs = stored.value("labels_pairs", false);
    if (!is_consistent(schema)) throw damaged();
    WeightNotes notes{schema, stored.at("config").get<RecordedKeys>(),
                      stored.value("vertex_ids", std::vector<std::string>()),
                      stored.value("ids_hash", std::uint64_t{0})};
    if (stored.contains("seen")) {
      try {
        notes.seen = std::make_shared<SeenInTraining>(SeenInTraining::from_text(stored.at("seen")));
      } catch (const std::runtime_error&) {
        throw damaged();
      }
    }
    // In the second version, this value meant weights for each relation only in a typed format.
    if (const auto key = notes.keys.find("model.by_relation");
        version == 2 && key != notes.keys.end() && key->second == "auto")
      key->second = stored.contains("types") && stored["types"].value("declared", true) ? "true" : "false";
    return notes;
  } catch (const nlohmann::json::exception&) {
    throw damaged();
  }
}

std::string encodings_to_json(const DataSchema& schema) { return json_text(json_of_encodings(schema)); }

DataSchema encodings_from_json(const std::string& json, const Location& where) {
  try {
    DataSchema schema;
    read_encodings(nlohmann::json::parse(json), schema);
    return schema;
  } catch (const nlohmann::json::exception&) {
    throw InputError(where, "it is damaged; import the dataset again");
  }
}

void TargetScale::apply(std::span<float> targets) const {
  if (empty()) return;
  for (std::size_t at = 0; float& value : targets) {
    const std::size_t target = at++ % means.size();
    value = static_cast<float>((value - means[target]) / deviations[target]);
  }
}

}  // namespace graft
