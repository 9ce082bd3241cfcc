#pragma once

#include <string>
#include <string_view>
#include "core/src/config/model_options.hpp"

namespace graft {

/// In Markdown; empty for an unknown key.
std::string_view meaning_of_key(std::string_view key);

/// Each key that starts with `prefix`, with its default and its meaning, for a terminal. Throws InputError if there is
/// none.
std::string describe_keys(std::string_view prefix, const ModelInfos& models);

/// The page docs/keys.md.
std::string keys_page(const ModelInfos& models);

}  // namespace graft
