#include "datasets/src/data/vocabulary.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "datasets/src/data/dataset.hpp"

namespace graft {
namespace {

constexpr int kVersion = 2;

bool fits(std::int64_t count, const std::vector<std::string>& names, std::int64_t limit) {
  return count > 0 && count <= limit && (names.empty() || std::ssize(names) == count);
}

}  // namespace

std::string to_json(const WeightNotes& notes) {
  const Vocabulary& vocabulary = notes.vocabulary;
  const TrainingData& training = vocabulary.training;
  const nlohmann::json json{{"version", kVersion},
                            {"task", name_of(vocabulary.task)},
                            {"features", vocabulary.features},
                            {"outputs", vocabulary.outputs},
                            {"feature_names", vocabulary.feature_names},
                            {"output_names", vocabulary.output_names},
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
    const auto* const task = std::ranges::find(kTaskNames, stored.at("task").get<std::string>());
    Vocabulary vocabulary{static_cast<Task>(task - kTaskNames.data()), stored.at("features").get<std::int64_t>(),
                          stored.at("outputs").get<std::int64_t>()};
    stored.at("feature_names").get_to(vocabulary.feature_names);
    stored.at("output_names").get_to(vocabulary.output_names);
    if (task == kTaskNames.end() || !fits(vocabulary.features, vocabulary.feature_names, kMaxFeatures) ||
        !fits(vocabulary.outputs, vocabulary.output_names, kMaxClasses)) {
      throw damaged();
    }
    if (version == 1) return {vocabulary};

    const nlohmann::json& shift = stored.at("feature_shift");
    vocabulary.training = {.is_known = true,
                           .shift = shift.is_null() ? NAN : shift.get<float>(),
                           .weighted = stored.at("weighted").get<bool>(),
                           .one_way = stored.at("one_way").get<bool>()};
    return {vocabulary, stored.at("config").get<RecordedKeys>()};
  } catch (const nlohmann::json::exception&) {
    throw damaged();
  }
}

}  // namespace graft
