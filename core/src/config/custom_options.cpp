#include <graft/core/model_options.hpp>

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <limits>

#include "core/src/io/yaml_fields.hpp"

namespace graft {
namespace {

YamlValue value_of(const std::string& key, const std::string& text) {
  return {YAML::Node(text), {.name = "the configuration", .has_lines = false}, "model.options." + key, 0};
}

}  // namespace

const std::string* Options::find(const std::string& key) const {
  asked_->insert(key);
  const auto found = values_.find(key);
  return found == values_.end() ? nullptr : &found->second;
}

bool Options::flag(const std::string& key, bool fallback) const {
  const std::string* given = find(key);
  return given == nullptr ? fallback : value_of(key, *given).boolean();
}

std::int64_t Options::integer(const std::string& key, std::int64_t fallback) const {
  using Limits = std::numeric_limits<std::int64_t>;
  const std::string* given = find(key);
  return given == nullptr ? fallback : value_of(key, *given).integer(Limits::min(), Limits::max());
}

double Options::number(const std::string& key, double fallback) const {
  const std::string* given = find(key);
  return given == nullptr ? fallback : value_of(key, *given).number([](double) { return true; }, "a number");
}

std::string Options::text(const std::string& key, const std::string& fallback) const {
  const std::string* given = find(key);
  return given == nullptr ? fallback : *given;
}

void Options::refuse_unread() const {
  for (const auto& [key, value] : values_) {
    if (asked_->contains(key)) continue;
    throw InputError(fmt::format(
        "unknown key 'model.options.{}'; {}", key,
        asked_->empty() ? "this model has no options" : fmt::format("this model has {}", fmt::join(*asked_, ", "))));
  }
}

}  // namespace graft
