#include "cli/src/commands/sweep_tables.hpp"

#include <spdlog/fmt/fmt.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include <graft/core/error.hpp>

#include "core/src/io/byte_source.hpp"
#include "core/src/io/files.hpp"
#include "datasets/src/table/table_writer.hpp"
#include "runtime/src/task/metric_counts.hpp"

namespace graft {
namespace {

/// Runs that differ in these alone repeat one setting.
bool is_a_repeat(const std::string& key) {
  return key == "train.seed" || key == "dataset.split.seed" || key == "dataset.split.pick";
}

struct SweptResults {
  std::string metric;                // that ranks them
  std::vector<std::string> figures;  // their names, with that metric's first
  std::vector<std::map<std::string, double>> by_run;
};

SweptResults read_results(std::span<const SweptRun> runs) {
  SweptResults results;
  for (const SweptRun& run : runs) {
    std::map<std::string, double>& figures = results.by_run.emplace_back();
    const std::filesystem::path path = run.folder / "summary.json";
    if (!std::filesystem::exists(path)) continue;
    const auto summary = nlohmann::ordered_json::parse(read_file(path), nullptr, false);
    if (!summary.is_object() || !summary.value("metric", nlohmann::ordered_json()).is_string())
      throw InputError({path}, "it is damaged; remove its folder, and the sweep repeats that run");
    if (results.metric.empty()) {
      results.metric = summary.at("metric").get<std::string>();
      results.figures = {"val_" + results.metric, "test_" + results.metric};
    }
    for (const auto& entry : summary.items()) {
      if (!entry.value().is_number() || (!entry.key().starts_with("val_") && !entry.key().starts_with("test_")))
        continue;
      figures[entry.key()] = entry.value().get<double>();
      if (std::ranges::count(results.figures, entry.key()) == 0) results.figures.push_back(entry.key());
    }
  }
  if (results.metric.empty())
    throw InputError("every run of the sweep has diverged; lower train.lr, or set dataset.encode=auto");
  return results;
}

struct Setting {
  std::map<std::string, std::string> values;
  std::int64_t runs = 0;
  std::int64_t diverged = 0;
  std::map<std::string, std::vector<double>> figures;

  std::optional<double> mean(const std::string& name) const {
    const auto found = figures.find(name);
    if (found == figures.end()) return {};
    return std::reduce(found->second.begin(), found->second.end()) / static_cast<double>(found->second.size());
  }

  /// The sample's standard deviation.
  std::optional<double> spread(const std::string& name) const {
    const std::optional<double> centre = mean(name);
    if (!centre || figures.at(name).size() < 2) return {};
    double squares = 0;
    for (const double value : figures.at(name)) squares += (value - *centre) * (value - *centre);
    return std::sqrt(squares / static_cast<double>(figures.at(name).size() - 1));
  }

  std::string text(const std::string& name) const {
    const std::optional<double> centre = mean(name);
    const std::optional<double> deviation = spread(name);
    if (!centre) return "-";
    return deviation ? fmt::format("{:.4f} +- {:.4f}", *centre, *deviation) : fmt::format("{:.4f}", *centre);
  }
};

/// The best first. One that has diverged in any run comes after all that never have.
std::vector<Setting> rank_settings(std::span<const SweptRun> runs, const SweptResults& results) {
  std::vector<Setting> settings;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    std::map<std::string, std::string> values = runs[index].values;
    std::erase_if(values, [](const auto& entry) { return is_a_repeat(entry.first); });
    auto setting = std::ranges::find(settings, values, &Setting::values);
    if (setting == settings.end()) setting = settings.insert(setting, {values});
    ++(std::filesystem::exists(runs[index].folder / "summary.json") ? setting->runs : setting->diverged);
    for (const auto& [name, value] : results.by_run[index]) setting->figures[name].push_back(value);
  }

  const double sign = lower_is_better(parse_metric(results.metric).value_or(Metric())) ? 1 : -1;
  std::ranges::stable_sort(settings, {}, [&](const Setting& setting) {
    const std::optional<double> mean = setting.mean(results.figures.front());
    return std::tuple(!mean, setting.diverged > 0, sign * mean.value_or(0));
  });
  return settings;
}

OutputCell cell_of(std::optional<double> number) { return number ? OutputCell(*number) : OutputCell(); }

void write_runs(const std::filesystem::path& path, std::span<const SweptRun> runs, const SweptResults& results) {
  std::vector<OutputColumn> columns{{"folder"}};
  for (const auto& [key, value] : runs.front().values) columns.push_back({key});
  for (const std::string& name : results.figures) columns.push_back({name, OutputColumn::kDouble});
  const auto table = create_table(path, columns);
  for (std::size_t index = 0; index < runs.size(); ++index) {
    std::vector<OutputCell> row{runs[index].folder.filename().string()};
    for (const auto& [key, value] : runs[index].values) row.emplace_back(value);
    const std::map<std::string, double>& figures = results.by_run[index];
    for (const std::string& name : results.figures)
      row.push_back(figures.contains(name) ? OutputCell(figures.at(name)) : OutputCell());
    table->add(row);
  }
  table->commit();
}

void write_settings(const std::filesystem::path& path, std::span<const Setting> settings, const SweptResults& results) {
  std::vector<OutputColumn> columns{{"rank", OutputColumn::kInteger}};
  for (const auto& [key, value] : settings.front().values) columns.push_back({key});
  columns.insert(columns.end(), {{"runs", OutputColumn::kInteger}, {"diverged", OutputColumn::kInteger}});
  for (const std::string& name : results.figures)
    columns.insert(columns.end(), {{name + "_mean", OutputColumn::kDouble}, {name + "_std", OutputColumn::kDouble}});
  const auto table = create_table(path, columns);
  for (std::int64_t rank = 0; const Setting& setting : settings) {
    std::vector<OutputCell> row{++rank};
    for (const auto& [key, value] : setting.values) row.emplace_back(value);
    row.insert(row.end(), {setting.runs, setting.diverged});
    for (const std::string& name : results.figures)
      row.insert(row.end(), {cell_of(setting.mean(name)), cell_of(setting.spread(name))});
    table->add(row);
  }
  table->commit();
}

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows)
    std::ranges::transform(row, widths, widths.begin(),
                           [](const std::string& cell, std::size_t width) { return std::max(cell.size(), width); });
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column)
      text += fmt::format("{:<{}}  ", row[column], widths[column]);
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace

std::string write_sweep_tables(const std::filesystem::path& folder, std::span<const SweptRun> runs) {
  const SweptResults results = read_results(runs);
  const std::vector<Setting> settings = rank_settings(runs, results);
  write_runs(folder / "runs.csv", runs, results);
  write_settings(folder / "sweep.csv", settings, results);

  std::vector<std::vector<std::string>> rows{{"rank"}};
  for (const auto& [key, value] : settings.front().values) rows.front().push_back(key);
  rows.front().insert(rows.front().end(), {"runs", results.figures[0], results.figures[1]});
  for (const Setting& setting : settings) {
    std::vector<std::string> row{std::to_string(rows.size())};
    for (const auto& [key, value] : setting.values) row.push_back(value);
    row.insert(row.end(), {std::to_string(setting.runs) +
                               (setting.diverged > 0 ? fmt::format(", and {} diverged", setting.diverged) : ""),
                           setting.text(results.figures[0]), setting.text(results.figures[1])});
    rows.push_back(std::move(row));
  }
  return aligned(rows);
}

}  // namespace graft
