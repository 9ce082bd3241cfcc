#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

namespace graft {

enum class Norm : std::uint8_t { none, batch, layer };

/// How GraphSAGE combines a vertex's neighbours.
enum class SageAggregation : std::uint8_t { mean, max, sum };

/// How the outputs of all layers are combined, as PyG's JumpingKnowledge does.
enum class JumpingKnowledge : std::uint8_t { none, last, cat, max };

/// A model's own settings: the keys under `model.options`. Each function returns `fallback` if the key is absent, and
/// throws InputError if its value is of another kind. Read them while the model is made: a key that nothing has asked
/// for by then is an error.
class Options {
 public:
  Options() = default;
  explicit Options(std::map<std::string, std::string> values) : values_(std::move(values)) {}

  bool flag(const std::string& key, bool fallback) const;
  std::int64_t integer(const std::string& key, std::int64_t fallback) const;
  double number(const std::string& key, double fallback) const;
  std::string text(const std::string& key, const std::string& fallback) const;

  /// Throws InputError, with the valid keys, if there is a key that nothing has asked for.
  void refuse_unread() const;

 private:
  const std::string* find(const std::string& key) const;

  std::map<std::string, std::string> values_;
  std::shared_ptr<std::set<std::string>> asked_ = std::make_shared<std::set<std::string>>();  // by any copy
};

}  // namespace graft
