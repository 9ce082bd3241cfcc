#include "cli/src/commands/sweep.hpp"

#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cctype>
#include <iomanip>
#include <sstream>

#include "cli/src/commands/sweep_tables.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/job/sweep_cache.hpp"
#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/output/run_folder.hpp"

namespace graft {
namespace {

constexpr const char* kDivergedFile = "diverged.txt";
/// What a run was made from. It is empty while the run waits to be made again.
constexpr const char* kIdentityFile = "identity.txt";
constexpr const char* kSweepCommand = "sweep";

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

/// The keys that a run's results depend on, and the hashes of its data and of a model of the program's own.
using RunIdentity = std::map<std::string, std::string>;

RunIdentity identify(const Config& config, const GivenModel& given, SweepCache& cache) {
  RunIdentity identity = in_brief(config);
  std::erase_if(identity, [](const auto& entry) {
    const std::string& key = entry.first;
    const bool counts = key.starts_with("dataset.") || key.starts_with("model.") || key.starts_with("link.") ||
                        key.starts_with("train.");
    return !counts || key == "train.resume" || key == "train.max_seconds" || key == "train.checkpoint_every";
  });
  if (given) identity["the module"] = given.identity();
  if (!config.model.init_from.empty())
    identity["the file of model.init_from"] = std::to_string(hash_of(read_file(config.model.init_from)));
  for (const auto& [part, hash] : fingerprint(cache.inputs({config, JobKind::train, given, {}})->dataset))
    identity["the dataset's " + part] = hash;
  return identity;
}

void write_identity(const std::filesystem::path& run, const RunIdentity& identity) {
  std::ostringstream lines;
  for (const auto& [key, value] : identity) lines << std::quoted(key) << ' ' << std::quoted(value) << '\n';
  write_file(OutputFolder(run).reserve(kSweepCommand, kIdentityFile), lines.str());
}

/// Throws InputError if the folder has a run whose results would not be this one's.
RunProgress progress_of(const Config& config, const std::function<RunIdentity()>& identity_now) {
  if (config.overwrite || !file_starts_with(config.output / "config.yaml", kRunConfigTitle)) return RunProgress::none;
  const auto refusal = [&](const std::string& cause) {
    return InputError({config.output}, cause + "; choose another output, or add overwrite=true to run the sweep again");
  };
  if (!std::filesystem::exists(config.output / kIdentityFile))
    throw refusal("this run does not record the data that it was trained on");
  RunIdentity then;
  std::istringstream lines(read_file(config.output / kIdentityFile));
  for (std::string key; lines >> std::quoted(key);) lines >> std::quoted(then[key]);
  if (then.empty()) return RunProgress::none;

  for (const auto& [key, now] : identity_now()) {
    const bool is_a_hash = key.starts_with("the ");
    if (then.contains(key) ? then.at(key) == now : !is_a_hash) continue;
    throw refusal(is_a_hash ? "this run was trained before a change to " + key
                            : fmt::format("{} was {} in this run and is {} now", key, then.at(key), now));
  }
  if (std::filesystem::exists(config.output / "summary.json") || std::filesystem::exists(config.output / kDivergedFile))
    return RunProgress::ended;
  return checkpoint_epochs(config.output).empty() ? RunProgress::none : RunProgress::paused;
}

/// So that a sweep which is stopped on its way does not count the earlier one's run when it goes on.
void retire_run(const std::filesystem::path& run) {
  {
    OutputFolder folder(run);
    claim_run_folder(folder, false, true);
    Checkpoints(folder).set_aside_after(0, kEarlierEnding);
    if (std::filesystem::exists(run / kDivergedFile)) folder.adopt(kSweepCommand, kDivergedFile);
    for (const std::string name : {"summary.json", kDivergedFile}) folder.rename(name, name + kEarlierEnding);
  }
  write_identity(run, {});
}

/// The tables are made from the runs, and say by their headers what they are.
void claim_tables(OutputFolder& folder) {
  for (const auto& [name, start] :
       {std::pair<std::string, const char*>("runs.csv", "folder,"), {"sweep.csv", "rank,"}}) {
    if (!std::filesystem::exists(folder.path() / name) || folder.is_own(name)) continue;
    if (!file_starts_with(folder.path() / name, start))
      throw InputError({folder.path() / name},
                       "is not from a sweep, and this one would replace it; set output to a folder of its own");
    folder.adopt(kSweepCommand, name);
  }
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
  const auto customization_of = [&](const Config& settings) {
    return customize ? customize(settings) : Customization();
  };
  std::optional<OutputFolder> folder;
  SweepCache cache;
  std::vector<RunProgress> progress;
  agree_with_first(transport, [&] {
    for (const SweptRun& run : runs) check_config(config_of(run, config), folder_name(run));
    claim_tables(folder.emplace(config.output));
    for (const SweptRun& run : runs) {
      const Config settings = config_of(run, config);
      progress.push_back(
          progress_of(settings, [&] { return identify(settings, customization_of(settings).model, cache); }));
    }
    for (const SweptRun& run : runs) {
      if (config.overwrite && file_starts_with(run.folder / "config.yaml", kRunConfigTitle)) retire_run(run.folder);
    }
  });
  broadcast(transport, progress);

  const bool is_first = transport.rank() == 0;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    if (progress[index] == RunProgress::ended) continue;
    Config settings = config_of(runs[index], config);
    settings.train.resume = progress[index] == RunProgress::paused;
    settings.overwrite = !settings.train.resume;
    if (is_first)
      print(fmt::format("\nRun {} of {}: {}\n", index + 1, runs.size(), fmt::join(assignments_of(runs[index]), " ")));

    agree_with_first(transport, [&] {
      write_identity(settings.output, identify(settings, customization_of(settings).model, cache));
    });
    RunOutcome outcome = train_in_series(transport, settings, customization_of(settings), cache);
    if (outcome.has_paused) {
      for (const std::string name : {"runs.csv", "sweep.csv"}) {
        if (folder) folder->rename(name, name + kEarlierEnding);
      }
      if (is_first) print("The sweep goes on from here when you run it again without overwrite=true\n");
      return outcome;
    }
    if (outcome.divergence.empty() || !is_first) continue;
    spdlog::warn("this run is given up: {}", outcome.divergence);
    write_file(OutputFolder(settings.output).reserve(kSweepCommand, kDivergedFile), outcome.divergence + "\n");
  }

  agree_with_first(transport, [&] {
    const auto earlier = std::ranges::count(progress, RunProgress::ended);
    print(fmt::format("\nRuns: {} now and {} before. Readings of the data: {}. Plans: {}.\n\n",
                      std::ssize(runs) - earlier, earlier, cache.readings(), cache.plans()));
    if (!folder) return;
    print(write_sweep_tables(folder->stage(), runs));
    folder->publish(kSweepCommand);
    print(fmt::format("\nThe tables are in {}\n", config.output.string()));
  });
  return {};
}

}  // namespace graft
