#pragma once

#include <map>
#include <span>
#include <string>

#include "core/src/config/config.hpp"

/// Weights record the keys that their predictions depend on, and bring them to any job that starts from them.
namespace graft {

/// Values as YAML, by key. Of a path, only the file's name is kept.
using RecordedKeys = std::map<std::string, std::string>;

RecordedKeys record_keys(const Config& config);

/// Gives `config` the recorded value of each key that it was not given. A given key that differs is an InputError if it
/// is of the model, and a warning if it is of the dataset. A key that is younger than the record counts as the
/// default of that time.
void inherit_keys(Config& config, const RecordedKeys& recorded, std::span<const std::string> model_types);

}  // namespace graft
