#include "datasets/src/data/data_schema.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "datasets/src/data/features.hpp"

namespace graft {
namespace {

constexpr int kVersion = 2;

bool fits(std::int64_t count, const std::vector<std::string>& names, std::int64_t limit) {
  return count > 0 && count <= limit && (names.empty() || std::ssize(names) == count);
}

}  // namespace

std::string to_json(const WeightNotes& notes) {
  const DataSchema& schema = notes.schema;
  const TrainingData& training = schema.training;
  const nlohmann::json json{{"version", kVersion},
                            {"task", name_of(schema.task)},
                            {"features", schema.features},
                            {"outputs", schema.outputs},
                            {"feature_names", schema.feature_names},
                            {"output_names", schema.output_names},
                            {"config", notes.keys},
                            {"feature_shift", training.shift},  // JSON's null, if it is NaN
                            {"weighted", training.weighted},
                            {"one_way", training.one_way}};
  try {
    return json.dump();
  } catch (const nlohmann::json::type_error&) {
    throw InputError("a class name or a column name of the dataset is not UTF-8; save the file as UTF-8");
  }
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
    if (task == kLabelKindNames.end() || !fits(schema.features, schema.feature_names, kMaxFeatures) ||
        !fits(schema.outputs, schema.output_names, kMaxClasses)) {
      throw damaged();
    }
    if (version == 1) return {schema};

    const nlohmann::json& shift = stored.at("feature_shift");
    schema.training = {.is_known = true,
                       .shift = shift.is_null() ? NAN : shift.get<float>(),
                       .weighted = stored.at("weighted").get<bool>(),
                       .one_way = stored.at("one_way").get<bool>()};
    return {schema, stored.at("config").get<RecordedKeys>()};
  } catch (const nlohmann::json::exception&) {
    throw damaged();
  }
}

}  // namespace graft
