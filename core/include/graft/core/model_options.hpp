#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace graft {

enum class Norm : std::uint8_t { none, batch, layer };

/// How GraphSAGE combines a vertex's neighbours.
enum class SageAggregation : std::uint8_t { mean, max, sum };

/// How the outputs of all layers are combined, as PyG's JumpingKnowledge does.
enum class JumpingKnowledge : std::uint8_t { none, last, cat, max };

/// The keys under `model` that every model may read, with their defaults.
struct ModelSettings {
  std::int64_t layers = 2;
  std::int64_t hidden = 64;
  double dropout = 0.5;
  double input_dropout = 0;

  Norm norm = Norm::none;
  bool residual = false;
  bool linear_residual = false;
  std::int64_t pre_layers = 0;
  std::int64_t post_layers = 0;
  JumpingKnowledge jk = JumpingKnowledge::none;

  SageAggregation aggr = SageAggregation::mean;
  std::int64_t recency = 0;  // the power of its age by which a dated edge's weight falls
  std::int64_t heads = 1;
  std::int64_t bases = 0;
  std::int64_t hops = 10;
  double alpha = 0.1;
  double theta = 0.5;
};

/// What a model tells of itself as it is registered. `graft keys` shows the help.
struct ModelInfo {
  std::string help;
  /// The keys under `model` that it reads, besides `layers`, `hidden`, `dropout` and `input_dropout`. A run warns of
  /// any other that is set. Without a list, it may read all.
  std::optional<std::vector<std::string>> keys;
  /// The help for each of its own keys under `model.options`.
  std::map<std::string, std::string> options;

  bool reads_edge_features = true;
  bool needs_learned_rows = false;  // it gets some even where `model.embedding` is 0
  /// Whether Graft may choose learned rows and a decoder for it, where the data needs them and no key is set.
  bool takes_choices = false;
};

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
