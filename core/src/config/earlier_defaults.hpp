#pragma once

#include <map>
#include <string>

/// Stored weights, checkpoints, plans and a run's config.yaml keep their results when a default changes: what they do
/// not record, they take from the defaults of the release that wrote them.
namespace graft {

/// The values that give a record's keys the meaning that they had when it was written. It is empty for a record of
/// this release.
std::map<std::string, std::string> earlier_defaults_for(const std::map<std::string, std::string>& recorded);

/// The model's keys that Graft now chooses from the dataset, with the values that they had before it did.
std::map<std::string, std::string> earlier_model_defaults();

}  // namespace graft
