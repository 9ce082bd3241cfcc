#pragma once

#include <nlohmann/json_fwd.hpp>

#include <array>
#include <map>
#include <string>
#include <vector>

#include <graft/core/error.hpp>

#include "core/src/graph/history.hpp"

/// A time is a number. A date stands for its days since the start of 1970.
namespace graft {

/// A number, or with `is_date` the day and any time of day, in UTC.
std::string time_text(double time, bool is_date);

/// Sees to it that the times of a dataset's tables can be compared.
class TimeForms {
 public:
  /// `owner` says whose times they are. Throws InputError if earlier ones had the other form.
  void add(bool are_dates, const std::string& owner, const Location& where);
  /// The same for the parts of a second that numbers count since 1970. With 0, they are no such numbers.
  void add_unit(double unit, const std::string& owner, const Location& where);
  bool are_dates() const { return !owners_.back().empty(); }

 private:
  std::array<std::string, 2> owners_;  // of numbers, and of dates
  std::map<double, std::string> units_;
};

/// How a model sees time. Each pass is at a *moment*, and has only the rows that are no later.
struct TimeSchema {
  /// Each dated type has so many features of its vertices' age, and each dated relation so many of the edges that a
  /// vertex has got by it.
  static constexpr int kAgeFeatures = 5;
  static constexpr int kHistoryFeatures = 7;

  bool is_dated = false;  // the labels are, and without that the rest means nothing
  bool are_dates = false;
  bool labels_have_vertex_times = false;
  double typical_age = 1;  // the median, of the dated edges at the end of the training
  double step = 0;         // moments are its multiples; with 0, they are the labels' own times
  // These have features. Without types that have their own columns, 0 stands for all.
  std::vector<Index> dated_types;
  std::vector<Index> dated_relations;

  /// They come after the dataset's own.
  std::int64_t features() const {
    return (kAgeFeatures * std::ssize(dated_types)) + (kHistoryFeatures * std::ssize(dated_relations));
  }
  /// For a label at `time`. Rounding does not take it to before its vertex came about, which was at `born`.
  double moment_of(double time, double born = kUndated) const;
};

void fields(auto& archive, MaybeConst<TimeSchema> auto& self) {
  archive(self.is_dated, self.are_dates, self.labels_have_vertex_times, self.typical_age, self.step, self.dated_types,
          self.dated_relations);
}

/// Of one that is dated. docs/files.md has the format. Reading throws JSON's exceptions.
void to_json(nlohmann::json& json, const TimeSchema& times);
void from_json(const nlohmann::json& json, TimeSchema& times);

}  // namespace graft
