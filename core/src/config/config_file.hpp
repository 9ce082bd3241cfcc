#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/src/config/choice.hpp"
#include "core/src/config/config.hpp"

/// A Config from and to YAML.
namespace graft {

/// Defaults, then the file, then the KEY=VALUE overrides. All paths in the result are absolute.
/// A dataset in place of the file stands for a file that sets dataset.path alone.
Config read_config(const std::filesystem::path& path, std::span<const std::string> overrides,
                   std::span<const std::string> model_types);

/// The same for a dataset in memory.
Config read_config(MemoryArrays arrays, std::span<const std::string> overrides,
                   std::span<const std::string> model_types);

/// The first line of the config.yaml that a run saves.
inline constexpr std::string_view kRunConfigTitle = "# The settings of this run, as graft train resolved them.\n";

/// For predicting with a run's best weights, into its folder: its model, and its dataset unless the overrides name
/// another. Its cluster and plan are left behind. None if no run wrote `folder`.
std::optional<Config> read_run_config(const std::filesystem::path& folder, std::span<const std::string> overrides,
                                      std::span<const std::string> model_types);

void apply_overrides(Config& config, std::span<const std::string> overrides, std::span<const std::string> model_types);

/// For the configuration of a stored run or plan: see earlier_defaults.hpp. It changes none of this release's runs.
void take_earlier_defaults(Config& config);

/// With the values of those that have one.
Config with_choices(Config config, std::span<const Choice> choices, std::span<const std::string> model_types);

/// Every key of `config`, as YAML that `parse_config` reads back. The dataset's inherited keys are left to the weights.
std::string to_yaml(const Config& config);
/// Each key's value, for comparing. Hosts may keep a file in different folders, so a path is only its last name.
std::map<std::string, std::string> in_brief(const Config& config);

/// The values of the keys that start with one of `prefixes`, but for those `left_out`, as one text to compare.
std::string settings_under(const Config& config, const std::vector<std::string>& prefixes,
                           const std::set<std::string>& left_out = {});

/// Throws InputError for keys that contradict each other.
void check_config(const Config& config, const std::filesystem::path& origin);

Config parse_config(const std::string& yaml, std::span<const std::string> model_types);

}  // namespace graft
