#include "cli/src/commands/sweep.hpp"

#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cctype>

#include "cli/src/commands/sweep_tables.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/job/reuse.hpp"
#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/output/console.hpp"

namespace graft {
namespace {

constexpr const char* kDivergedFile = "diverged.txt";

std::vector<std::string> assignments_of(const SweptRun& run) {
  std::vector<std::string> assignments;
  assignments.reserve(run.values.size());
  for (const auto& [key, value] : run.values) assignments.push_back(fmt::format("{}={}", key, value));
  return assignments;
}

/// It depends on the run's own values alone, so that a sweep can be extended.
std::string folder_name(const SweptRun& run) {
  constexpr std::size_t kLongest = 150;
  const std::string whole = fmt::to_string(fmt::join(assignments_of(run), ","));
  std::string name = whole.substr(0, kLongest);
  std::ranges::replace_if(
      name,
      [](unsigned char c) {
        return std::isalnum(c) == 0 && std::string_view("=,.-_+").find(static_cast<char>(c)) == std::string_view::npos;
      },
      '_');
  return name == whole ? name : fmt::format("{}-{:08x}", name, static_cast<std::uint32_t>(hash_of(whole)));
}

/// The keys are in the order of their names, so the dataset changes least often, and then the model and the plan.
std::vector<SweptRun> combinations_of(const Config& config) {
  constexpr std::size_t kMostRuns = 10'000;
  if (config.sweep.empty())
    throw InputError(
        "there is nothing to sweep; give a key a list of values, as in 'train.lr=[0.01,0.001]' 'train.seed=[0,1,2]', "
        "or list such keys under sweep in the YAML file");
  if (config.sweep.contains("model.init_from"))
    throw InputError(
        "a sweep cannot vary model.init_from, since weights bring keys of their own; run a sweep for each");

  std::vector<SweptRun> runs(1);
  for (const auto& [key, values] : config.sweep) {
    if (runs.size() * values.size() > kMostRuns)
      throw InputError(fmt::format("the sweep has over {} runs, which is the limit; list fewer values", kMostRuns));
    for (const SweptRun& run : std::exchange(runs, {})) {
      for (const std::string& value : values) runs.emplace_back(run).values[key] = value;
    }
  }
  for (SweptRun& run : runs) run.folder = config.output / folder_name(run);
  return runs;
}

std::vector<std::string> types_with_given() {
  std::vector<std::string> types = model_types();
  types.emplace_back(kGivenModel);
  return types;
}

Config config_of(const SweptRun& run, Config config) {
  config.sweep.clear();
  config.output = run.folder;
  apply_overrides(config, assignments_of(run), types_with_given());
  for (const auto& [key, value] : run.values) config.dataset.inherited.erase(key);
  return config;
}

enum class RunProgress : std::uint8_t { none, paused, ended };

/// Throws InputError if the folder has a run whose results would not be this one's.
RunProgress progress_of(const Config& config) {
  const std::filesystem::path saved = config.output / "config.yaml";
  if (config.overwrite || !file_starts_with(saved, kRunConfigTitle)) return RunProgress::none;
  const auto then = in_brief(parse_config(read_file(saved), types_with_given()));
  for (const auto& [key, now] : in_brief(parse_config(to_yaml(config), types_with_given()))) {
    const bool counts = key.starts_with("dataset.") || key.starts_with("model.") || key.starts_with("link.") ||
                        key.starts_with("train.");
    if (!counts || now == then.at(key) || key == "train.resume" || key == "train.max_seconds" ||
        key == "train.checkpoint_every")
      continue;
    throw InputError(
        {config.output},
        fmt::format(
            "{} was {} in this run and is {} now; choose another output, or add overwrite=true to run the sweep again",
            key, then.at(key), now));
  }
  if (std::filesystem::exists(config.output / "summary.json") || std::filesystem::exists(config.output / kDivergedFile))
    return RunProgress::ended;
  return Checkpoints(config.output).epochs().empty() ? RunProgress::none : RunProgress::paused;
}

}  // namespace

std::vector<std::string> with_lists_swept(std::vector<std::string> overrides,
                                          std::span<const std::string> model_types) {
  for (std::string& text : overrides) {
    if (text.starts_with("sweep") || text.find("=[") == std::string::npos) continue;
    try {
      Config tried;
      apply_overrides(tried, std::array{text}, model_types);
    } catch (const InputError&) {
      text.insert(0, "sweep.");
    }
  }
  return overrides;
}

RunOutcome sweep(Transport& transport, const Config& config,
                 const std::function<Customization(const Config&)>& customize) {
  std::vector<SweptRun> runs;
  agree(transport, [&] { runs = combinations_of(config); });
  std::optional<FolderLock> lock;
  std::vector<RunProgress> progress;
  agree_with_first(transport, [&] {
    for (const SweptRun& run : runs) {
      const Config settings = config_of(run, config);
      check_config(settings, folder_name(run));
      progress.push_back(progress_of(settings));
    }
    make_output_folder(config.output);
    lock.emplace(config.output);
    remove_sweep_tables(config.output);
    // So that a sweep which is stopped on its way does not count the earlier one's runs when it goes on.
    for (const SweptRun& run : runs) {
      if (!config.overwrite || !file_starts_with(run.folder / "config.yaml", kRunConfigTitle)) continue;
      for (const char* name : {"summary.json", kDivergedFile, "config.yaml"})
        std::filesystem::remove(run.folder / name);
      Checkpoints(run.folder).remove_all();
    }
  });
  broadcast(transport, progress);

  const bool is_first = transport.rank() == 0;
  Reuse reuse;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    if (progress[index] == RunProgress::ended) continue;
    Config settings = config_of(runs[index], config);
    settings.train.resume = progress[index] == RunProgress::paused;
    settings.overwrite = !settings.train.resume;
    if (is_first)
      print(fmt::format("\nRun {} of {}: {}\n", index + 1, runs.size(), fmt::join(assignments_of(runs[index]), " ")));

    RunOutcome outcome =
        train_in_series(transport, settings, customize ? customize(settings) : Customization(), &reuse);
    if (outcome.has_paused) {
      if (is_first) print("The sweep goes on from here when you run it again without overwrite=true\n");
      return outcome;
    }
    if (outcome.divergence.empty() || !is_first) continue;
    spdlog::warn("this run is given up: {}", outcome.divergence);
    write_file(settings.output / kDivergedFile, outcome.divergence + "\n");
  }

  agree_with_first(transport, [&] {
    const auto earlier = std::ranges::count(progress, RunProgress::ended);
    print(fmt::format("\nRuns: {} now and {} before. Readings of the data: {}. Plans: {}.\n\n",
                      std::ssize(runs) - earlier, earlier, reuse.readings(), reuse.plans()));
    print(write_sweep_tables(config.output, runs));
    print(fmt::format("\nThe tables are in {}\n", config.output.string()));
  });
  return {};
}

}  // namespace graft
