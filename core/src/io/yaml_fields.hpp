#pragma once

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <graft/core/error.hpp>

#include "core/src/util/names.hpp"

namespace graft {

/// Where some YAML came from: a file, or an override on the command line.
struct YamlOrigin {
  std::filesystem::path name;
  std::filesystem::path folder;  // that relative paths start from
  bool has_lines = true;
};

/// One value in the user's YAML. Its conversions throw InputErrors that name the file, line and key.
class YamlValue {
 public:
  YamlValue(const YAML::Node& node, YamlOrigin origin, std::string key, int line)
      : node_(node), origin_(std::move(origin)), key_(std::move(key)), line_(line) {}
  static YamlValue parse(const std::string& text, const YamlOrigin& origin, const std::string& key = "");

  const YAML::Node& node() const { return node_; }
  const std::string& key() const { return key_; }
  Location location() const { return {origin_.name, origin_.has_lines ? line_ : 0}; }
  YamlValue child(const YAML::Node& node, const std::string& key, const YAML::Node& marked) const;
  [[noreturn]] void reject(const std::string& expected) const;

  std::string text() const;
  /// A list, or one text that stands for a list of one.
  std::vector<std::string> texts() const;
  bool boolean() const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  /// A finite number that `valid` accepts; `expected` says which those are.
  double number(const std::function<bool(double)>& valid, const std::string& expected) const;
  double positive() const;
  double non_negative() const;
  /// A positive number that no unit takes to 0 or to infinity.
  double amount() const;
  /// One of `choices`, in any letter case.
  std::string choice(std::span<const std::string> choices) const;
  template <Named Enum>
  Enum choice() const {
    constexpr auto kNames = names_of(Enum());
    const std::vector<std::string> names(kNames.begin(), kNames.end());
    return static_cast<Enum>(std::ranges::find(names, choice(names)) - names.begin());
  }
  /// An absolute path, or an empty one for no value.
  std::filesystem::path path() const;
  /// The elements of a list; none for no value.
  std::vector<YamlValue> list() const;

 private:
  YAML::Node node_;
  YamlOrigin origin_;
  std::string key_;
  int line_;
};

/// A key that a mapping may have. Dots in `key` stand for nested mappings, and a * at its end for any name.
struct Field {
  std::string key;
  std::function<void(const YamlValue&)> read;
  bool required = false;
};

/// Hands each value under `root` to its field. Unknown, repeated and missing keys are errors.
/// `root_key` is the dotted key that `root` itself stands for, if any.
void read_fields(const YamlValue& root, std::span<const Field> fields, const std::string& root_key = "");

YAML::Node in_one_line(const auto& list) {
  YAML::Node node(list);
  node.SetStyle(YAML::EmitterStyle::Flow);
  return node;
}

}  // namespace graft
