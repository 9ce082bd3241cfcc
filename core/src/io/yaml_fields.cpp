#include "core/src/io/yaml_fields.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>
#include <numeric>
#include <sstream>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
    }
  }
  return row.back();
}

std::string last_part(const std::string& key) { return key.substr(key.rfind('.') + 1); }

/// Mends what editors and web pages do to YAML: old Mac line ends, and no-break spaces where YAML needs plain ones.
/// Those between two words are part of a value, and stay.
std::string with_plain_blanks(const std::string& text) {
  constexpr std::array<std::string_view, 6> kSpaces{"\u00A0", "\u2002", "\u2003", "\u2007", "\u202F", "\u3000"};
  if (text.find('\0') != std::string::npos) return text;  // UTF-16
  const auto space_at = [&](std::size_t at) -> std::size_t {
    const auto* const found = std::ranges::find_if(
        kSpaces, [&](std::string_view space) { return text.compare(at, space.size(), space) == 0; });
    return found == kSpaces.end() ? 0 : found->size();
  };
  const auto is_among = [](char c, std::string_view marks) { return marks.find(c) != std::string_view::npos; };

  std::string plain;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = space_at(at);
    if (length == 0) {
      plain += text[at] == '\r' && text[at + 1] != '\n' ? '\n' : text[at];
      ++at;
      continue;
    }
    const std::size_t next = at + length;
    const bool is_in_value = !plain.empty() && !is_among(plain.back(), " \n:-,[{") && next < text.size() &&
                             !is_among(text[next], " \r\n#:,]}") && space_at(next) == 0;
    plain += is_in_value ? text.substr(at, length) : " ";
    at = next;
  }
  return plain;
}

/// Finds what would have no end when it is read or walked through. It builds nothing.
class EndlessnessCheck final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override { start_ = mark; }
  void OnDocumentEnd() override { sizes_.clear(); }
  void OnNull(const YAML::Mark&, YAML::anchor_t anchor) override { add_leaf(anchor); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    constexpr std::int64_t kMostRepeatedValues = 1'000'000;
    if (!sizes_.contains(anchor)) throw YAML::ParserException(mark, "an alias stands within its own anchor");
    values_ += sizes_.at(anchor);
    repeated_ += sizes_.at(anchor);
    if (repeated_ > kMostRepeatedValues) throw YAML::ParserException(mark, "aliases repeat over a million values");
  }
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t anchor, const std::string&) override {
    add_leaf(anchor);
  }
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t anchor, YAML::EmitterStyle::value) override {
    open(anchor);
  }
  void OnMapEnd() override { close(); }

  /// At a stray comma, yaml-cpp yields empty documents without end.
  void refuse_endless(const std::string& text) {
    constexpr int kMostDocuments = 100;
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (int documents = 0; parser.HandleNextDocument(*this); ++documents) {
      if (documents == kMostDocuments) throw YAML::ParserException(start_, "a stray comma");
    }
  }

 private:
  void open(YAML::anchor_t anchor) { open_.emplace_back(anchor, values_++); }
  void close() {
    sizes_[open_.back().first] = values_ - open_.back().second;
    open_.pop_back();
  }
  void add_leaf(YAML::anchor_t anchor) {
    open(anchor);
    close();
  }

  YAML::Mark start_;
  std::int64_t values_ = 0;
  std::int64_t repeated_ = 0;
  std::vector<std::pair<YAML::anchor_t, std::int64_t>> open_;  // with the number of values before each
  std::map<YAML::anchor_t, std::int64_t> sizes_;
};

class FieldReader {
 public:
  explicit FieldReader(std::span<const Field> fields) : fields_(fields) {}

  void read(const YamlValue& value, const std::string& key) {
    if (const auto [first, fresh] = lines_.emplace(key, value.location().line); !fresh) {
      throw InputError(value.location(),
                       fmt::format("the key '{}' is repeated{}; keep one", key,
                                   first->second > 0 ? fmt::format(" from line {}", first->second) : ""));
    }
    const auto takes_key = [&](std::string_view known) {
      return known == key || (known.ends_with('*') && key.starts_with(known.substr(0, known.size() - 1)));
    };
    if (const auto field = std::ranges::find_if(fields_, takes_key, &Field::key); field != fields_.end()) {
      field->read(value);
      return;
    }
    const std::string prefix = key.empty() ? "" : key + ".";
    const std::vector<std::string> known = keys_under(prefix);
    if (known.empty()) throw InputError(value.location(), fmt::format("unknown key '{}'; {}", key, advice(key)));
    if (value.node().IsNull()) return;
    if (!value.node().IsMap())
      value.reject(fmt::format("lines of 'key: value' with the keys {}", fmt::join(known, ", ")));
    for (const auto& entry : value.node()) {
      const std::string name = entry.first.Scalar();
      read(value.child(entry.second, value.key().empty() ? name : value.key() + "." + name, entry.first),
           prefix + name);
    }
  }

  bool has(const std::string& key) const { return lines_.contains(key); }

 private:
  std::vector<std::string> keys_under(const std::string& prefix) const {
    std::vector<std::string> keys;
    for (const Field& field : fields_) {
      if (!field.key.starts_with(prefix)) continue;
      const std::string key = field.key.substr(prefix.size(), field.key.find('.', prefix.size()) - prefix.size());
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
    return keys;
  }

  /// The nearest key, which may also be the right name in the wrong section, or else the keys that are valid there.
  std::string advice(const std::string& key) const {
    const std::string typed = lower_case(key);
    std::vector<std::string> candidates = keys_under("");
    for (const Field& field : fields_) candidates.push_back(field.key);
    const auto distance = [&](const std::string& known) {
      return std::min(edit_distance(typed, known), 1 + edit_distance(last_part(typed), last_part(known)));
    };
    const std::string& nearest = *std::ranges::min_element(candidates, {}, distance);
    if (distance(nearest) <= std::max<std::size_t>(2, last_part(key).size() / 3)) {
      return fmt::format("did you mean '{}'?", nearest);
    }
    const std::vector<std::string> siblings = keys_under(key.substr(0, key.rfind('.') + 1));
    return fmt::format("the keys here are {}", fmt::join(siblings.empty() ? keys_under("") : siblings, ", "));
  }

  std::span<const Field> fields_;
  std::map<std::string, std::int64_t> lines_;
};

}  // namespace

YamlValue YamlValue::parse(const std::string& text, const YamlOrigin& origin, const std::string& key) {
  std::vector<YAML::Node> documents;
  try {
    const std::string plain = with_plain_blanks(text);
    EndlessnessCheck().refuse_endless(plain);
    for (const YAML::Node& document : YAML::LoadAll(plain)) {
      if (!document.IsNull()) documents.push_back(document);
    }
  } catch (const YAML::Exception& error) {
    throw InputError(
        {origin.name, origin.has_lines ? error.mark.line + 1 : 0},
        fmt::format("not valid YAML ({}); check the indentation, which takes spaces, and the quotes", error.msg));
  }

  if (documents.size() > 1) {
    throw InputError({origin.name, documents[1].Mark().line + 1}, "a second YAML document starts here; keep one");
  }
  return {documents.empty() ? YAML::Node() : documents.front(), origin, key, 1};
}

YamlValue YamlValue::child(const YAML::Node& node, const std::string& key, const YAML::Node& marked) const {
  return {node, origin_, key, marked.Mark().line + 1};
}

void YamlValue::reject(const std::string& expected) const {
  std::string found = node_.IsMap() ? "a mapping" : "a list";
  if (node_.IsNull()) found = "empty";
  if (node_.IsScalar()) found = fmt::format("'{:.80}'", node_.Scalar());
  throw InputError(location(),
                   fmt::format("{} is {}; expected {}", key_.empty() ? "the content" : key_, found, expected));
}

std::string YamlValue::text() const {
  if (!node_.IsScalar()) reject("text");
  return node_.Scalar();
}

std::vector<std::string> YamlValue::texts() const {
  std::vector<std::string> all;
  for (const YamlValue& element : node_.IsScalar() ? std::vector{*this} : list()) all.push_back(element.text());
  return all;
}

bool YamlValue::boolean() const {
  bool value = false;
  if (!YAML::convert<bool>::decode(node_, value)) reject("true or false");
  return value;
}

std::int64_t YamlValue::integer(std::int64_t least, std::int64_t most) const {
  const auto value = parse_integer(node_.Scalar());
  if (!value || *value < least || *value > most) reject(fmt::format("a whole number from {} to {}", least, most));
  return *value;
}

double YamlValue::number(const std::function<bool(double)>& valid, const std::string& expected) const {
  const auto value = parse_number(node_.Scalar());
  if (!value && node_.Scalar().find(',') != std::string::npos) reject(expected + ", with a decimal point and no comma");
  if (!value || !std::isfinite(*value) || !valid(*value)) reject(expected);
  return *value;
}

double YamlValue::positive() const {
  return number([](double value) { return value > 0; }, "a number above 0");
}

double YamlValue::amount() const {
  return number([](double value) { return value >= 1e-9 && value <= 1e12; }, "a number above 0, from 1e-9 to 1e12");
}

double YamlValue::non_negative() const {
  return number([](double value) { return value >= 0; }, "a number that is 0 or more");
}

std::string YamlValue::choice(std::span<const std::string> choices) const {
  const auto found = std::ranges::find(choices, lower_case(node_.Scalar()), lower_case);
  if (found == choices.end()) reject(fmt::format("{}", fmt::join(choices, " or ")));
  return *found;
}

std::filesystem::path YamlValue::path() const {
  if (node_.IsNull()) return {};
  if (!node_.IsScalar()) reject("a path");
  std::string given = node_.Scalar();
  if (given.empty()) return {};
  if (const char* home = secure_getenv("HOME"); home != nullptr && given.starts_with("~/")) given.replace(0, 1, home);
  std::error_code error;
  const auto full = std::filesystem::absolute(origin_.folder / given);
  const auto resolved = std::filesystem::weakly_canonical(full, error);
  return error ? full : resolved;
}

std::vector<YamlValue> YamlValue::list() const {
  if (!node_.IsSequence() && !node_.IsNull()) reject("a list");
  std::vector<YamlValue> elements;
  for (const auto& element : node_)
    elements.push_back(child(element, fmt::format("{}[{}]", key_, elements.size()), element));
  return elements;
}

void read_fields(const YamlValue& root, std::span<const Field> fields, const std::string& root_key) {
  FieldReader reader(fields);
  reader.read(root, root_key);
  for (const Field& field : fields) {
    if (field.required && !reader.has(field.key)) {
      throw InputError(root.location(), fmt::format("the key '{}' is missing; add it", field.key));
    }
  }
}

}  // namespace graft
