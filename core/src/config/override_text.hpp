#pragma once

#include <string>
#include <vector>

namespace graft {

/// KEY=VALUE for a message, quoted so that both a shell and YAML read the user's texts back as they are.
std::string override_text(const std::string& key, const std::vector<std::string>& values);

/// YAML that reads back as `text`.
std::string yaml_text(const std::string& text);

}  // namespace graft
