#include "datasets/src/data/column_encoding.hpp"

#include <spdlog/fmt/fmt.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/src/util/text.hpp"
#include "datasets/src/data/features.hpp"

namespace graft {
namespace {

constexpr std::array kCycles{"year", "week", "day"};

std::int64_t cycles_of(const ColumnEncoding& date) { return date.has_time ? 3 : 2; }

template <Named Enum>
Enum stored_choice(const nlohmann::json& name) {
  constexpr auto kNames = names_of(Enum());
  const auto* const found = std::ranges::find(kNames, name.get<std::string>());
  if (found == kNames.end()) throw nlohmann::json::other_error::create(0, "an unknown name", &name);
  return static_cast<Enum>(found - kNames.data());
}

}  // namespace

std::int64_t ColumnEncoding::width() const {
  if (kind == Encoding::ignore) return 0;
  std::int64_t own = 1;
  if (kind == Encoding::category || kind == Encoding::categories) own = std::ssize(values) + 1;
  if (has_length()) own = length;
  if (kind == Encoding::date) own = 1 + (2 * cycles_of(*this));
  return own + (marks_missing ? 1 : 0);
}

std::vector<std::string> ColumnEncoding::feature_names() const {
  std::vector<std::string> names;
  if (kind == Encoding::ignore) return names;
  if (kind == Encoding::category || kind == Encoding::categories) {
    for (const std::string& value : values) names.push_back(column + "=" + value);
    names.push_back(column + " (other)");
  } else if (has_length()) {
    for (std::int64_t at = 0; at < length; ++at) names.push_back(fmt::format("{}[{}]", column, at));
  } else {
    names.push_back(column);
  }

  for (const char* cycle : std::span(kCycles).first(kind == Encoding::date ? cycles_of(*this) : 0)) {
    for (const char* wave : {"sine", "cosine"}) names.push_back(fmt::format("{} ({} of the {})", column, wave, cycle));
  }
  if (marks_missing) names.push_back(column + " (missing)");
  return names;
}

std::string ColumnEncoding::description() const {
  constexpr std::size_t kShown = 6;
  if (kind == Encoding::ignore) return "left out: " + reason;
  std::string text = fmt::format("{}, {} feature{}", name_of(kind), width(), width() == 1 ? "" : "s");
  if (kind == Encoding::standard || kind == Encoding::log)
    text += fmt::format(": mean {:.4g}, deviation {:.4g}", mean, deviation);
  if (kind == Encoding::date) text += has_time ? ": time, season, weekday and hour" : ": time, season and weekday";
  if (kind == Encoding::text) text += ": hashed words";
  if (!values.empty()) {
    text += ": " + quote_some(std::span(values).first(std::min(kShown, values.size())));
    text += values.size() > kShown ? fmt::format(", {} more, and the rest", values.size() - kShown) : ", and the rest";
  }
  return text + (marks_missing ? "; one marks empty cells" : "");
}

std::int64_t width_of(const Encodings& encodings) {
  std::int64_t width = 0;
  for (const ColumnEncoding& encoding : encodings) width += encoding.width();
  return width;
}

std::vector<std::string> feature_names_of(const Encodings& encodings) {
  std::vector<std::string> names;
  for (const ColumnEncoding& encoding : encodings)
    std::ranges::move(encoding.feature_names(), std::back_inserter(names));
  return names;
}

void to_json(nlohmann::json& json, const ColumnEncoding& encoding) {
  json = {{"column", encoding.column},
          {"kind", name_of(encoding.kind)},
          {"reason", encoding.reason},
          {"mean", encoding.mean},
          {"deviation", encoding.deviation},
          {"marks_missing", encoding.marks_missing},
          {"values", encoding.values},
          {"separator", encoding.separator},
          {"length", encoding.length},
          {"has_time", encoding.has_time},
          {"date_order", name_of(encoding.date_order)},
          {"empty_share", encoding.shares.empty},
          {"other_share", encoding.shares.other}};
}

void from_json(const nlohmann::json& json, ColumnEncoding& encoding) {
  encoding.kind = stored_choice<Encoding>(json.at("kind"));
  encoding.date_order = stored_choice<DateOrder>(json.at("date_order"));
  json.at("column").get_to(encoding.column);
  json.at("reason").get_to(encoding.reason);
  json.at("mean").get_to(encoding.mean);
  json.at("deviation").get_to(encoding.deviation);
  json.at("marks_missing").get_to(encoding.marks_missing);
  json.at("values").get_to(encoding.values);
  json.at("separator").get_to(encoding.separator);
  json.at("length").get_to(encoding.length);
  json.at("has_time").get_to(encoding.has_time);
  // Version 2 has no shares. It tells only whether a column of a kind that marks its gaps had any.
  const bool had_no_gap = !encoding.marks_missing && encoding.kind != Encoding::categories &&
                          encoding.kind != Encoding::text && encoding.kind != Encoding::indices;
  encoding.shares = {json.value("empty_share", had_no_gap ? 0.0 : 1.0), json.value("other_share", 1.0)};

  if (encoding.kind == Encoding::automatic || encoding.deviation <= 0 || encoding.length > kMaxFeatures ||
      encoding.length < (encoding.has_length() ? 1 : 0) ||
      encoding.separator.size() != (encoding.kind == Encoding::categories ? 1 : 0))
    throw nlohmann::json::other_error::create(0, "an impossible encoding", &json);
}

}  // namespace graft
