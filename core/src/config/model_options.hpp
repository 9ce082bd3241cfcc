#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include <graft/core/model_options.hpp>

#include "core/src/config/toggle.hpp"
#include "core/src/util/names.hpp"

namespace graft {

constexpr auto names_of(Norm /*any*/) { return std::array{"none", "batch", "layer"}; }
constexpr auto names_of(SageAggregation /*any*/) { return std::array{"mean", "max", "sum"}; }
constexpr auto names_of(JumpingKnowledge /*any*/) { return std::array{"none", "last", "cat", "max"}; }

/// The `type` of a model that the calling program has made itself, such as a torch.nn.Module. No other key describes
/// it.
inline constexpr const char* kGivenModel = "given";

struct ModelOptions {
  std::string type = "gcn";
  std::int64_t layers = 2;
  std::int64_t hidden = 64;
  std::int64_t heads = 1;
  double dropout = 0.5;
  double input_dropout = 0;
  Norm norm = Norm::none;
  bool residual = false;
  bool linear_residual = false;
  std::int64_t pre_layers = 0;
  std::int64_t post_layers = 0;
  JumpingKnowledge jk = JumpingKnowledge::none;
  SageAggregation aggr = SageAggregation::mean;
  std::int64_t hops = 10;
  double alpha = 0.1;
  double theta = 0.5;
  std::int64_t outputs = 0;
  std::int64_t embedding = 0;
  std::int64_t bases = 0;
  Toggle by_relation = Toggle::automatic;
  std::filesystem::path init_from;
  /// The notes of the weights that a given model holds, as Graft left them. No key names them, and only rank 0 has
  /// them.
  std::string given_notes;
  std::map<std::string, std::string> options;  // a registered model's own

  bool is_builtin() const {
    constexpr std::array kTypes{"gcn", "sage", "gat", "gatv2", "gin", "appnp", "gcnii", "lightgcn", "rgcn", "mlp"};
    return std::ranges::count(kTypes, type) > 0;
  }
  bool may_read_edge_features() const { return !is_builtin() || type == "gatv2"; }
  /// Of a link model's embeddings.
  std::int64_t output_width() const {
    if (outputs > 0) return outputs;
    return type == "lightgcn" && embedding > 0 ? embedding : hidden;
  }
  /// Of each vertex's learned row. LightGCN is nothing but those.
  std::int64_t learned_width() const { return type == "lightgcn" && embedding == 0 ? output_width() : embedding; }
};

}  // namespace graft
