#include "datasets/src/data/times.hpp"

#include <spdlog/fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <chrono>
#include <cmath>

namespace graft {

std::string time_text(double time, bool is_date) {
  constexpr double kLastDay = 3e6;  // in the year 10183
  if (!is_date || !(std::abs(time) < kLastDay)) return fmt::to_string(time);
  using Days = std::chrono::duration<double, std::chrono::days::period>;
  const std::chrono::sys_seconds moment(std::chrono::round<std::chrono::seconds>(Days(time)));
  return moment == std::chrono::floor<std::chrono::days>(moment) ? fmt::format("{:%F}", moment)
                                                                 : fmt::format("{:%F %T}", moment);
}

void TimeForms::add(bool are_dates, const std::string& owner, const Location& where) {
  owners_.at(are_dates ? 1 : 0) = owner;
  if (owners_.front().empty() || owners_.back().empty()) return;
  throw InputError(where, fmt::format("{} has dates for its times, and {} numbers; write them alike. If one of them is "
                                      "no time, give its table's key time another column, or none",
                                      owners_.back(), owners_.front()));
}

void TimeForms::add_unit(double unit, const std::string& owner, const Location& where) {
  if (unit > 0) units_.emplace(unit, owner);
  if (units_.size() < 2) return;
  const auto& [coarse, of_coarse] = *units_.begin();
  const auto& [fine, of_fine] = *units_.rbegin();
  throw InputError(where,
                   fmt::format("{} and {} both seem to count from 1970, in different units; divide the first by {:.0f}",
                               of_fine, of_coarse, fine / coarse));
}

double TimeSchema::moment_of(double time, double born) const {
  if (step == 0) return time;
  const double rounded = std::min(time, std::floor(time / step) * step);
  return born <= time ? std::max(rounded, born) : rounded;
}

void to_json(nlohmann::json& json, const TimeSchema& times) {
  json = {{"are_dates", times.are_dates},     {"labels_have_vertex_times", times.labels_have_vertex_times},
          {"typical_age", times.typical_age}, {"step", times.step},
          {"dated_types", times.dated_types}, {"dated_relations", times.dated_relations}};
}

void from_json(const nlohmann::json& json, TimeSchema& times) {
  times = {.is_dated = true,
           .are_dates = json.at("are_dates"),
           .labels_have_vertex_times = json.at("labels_have_vertex_times"),
           .typical_age = json.at("typical_age"),
           .step = json.at("step"),
           .dated_types = json.at("dated_types"),
           .dated_relations = json.at("dated_relations")};
}

}  // namespace graft
