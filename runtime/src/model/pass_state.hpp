#pragma once

#include <map>
#include <string>
#include <vector>

#include <graft/runtime/model.hpp>

#include "runtime/src/model/backend.hpp"
#include "runtime/src/model/call_log.hpp"

namespace graft {

struct PassSettings {
  std::int64_t vertices = 0;  // of the whole graph
  std::int64_t outputs = 0;   // the width of the model's result
  std::int64_t learned_width = 0;
  std::span<const double> relation_shares;  // of the edges; one for an untyped graph
  bool hides_edges = false;  // others in each pass
  std::uint64_t dropout_seed = 0;
  const std::vector<std::string>* traced_calls = nullptr;  // to expect
};

/// Everything that the public Pass, Block and EdgeSet stand for during one forward pass.
class PassState {
 public:
  PassState(Backend& backend, const PassSettings& settings)
      : backend_(&backend), settings_(settings), log_(settings.traced_calls) {}

  /// Runs the model, and checks that it kept its contract.
  at::Tensor run(Model& model);

  Rows features();
  Rows given_features();
  at::Tensor learned_rows();
  /// The dense form of the features.
  at::Tensor dense_features();
  /// Whether `h` is the dataset's own dense features, and their aggregation is the same in every pass.
  bool is_features(const Rows& h) const;

  const Step& step(int index);
  /// As Backend::fetch_sources, but once for each tensor, however many operations read it.
  at::Tensor fetch_once(int step, const at::Tensor& h);
  /// Each use of a Dropout in a pass has its own mask.
  Epilogue epilogue_of(const Activation& activation);

  std::int64_t vertices() const { return settings_.vertices; }
  const PassSettings& settings() const { return settings_; }
  Backend& backend() const { return *backend_; }
  Device& device() const { return *backend_->schedule().device; }
  CallLog& log() { return log_; }

 private:
  Backend* backend_;
  PassSettings settings_;
  CallLog log_;
  std::map<std::string, int> dropout_uses_;  // by the Dropout's path
  at::Tensor dense_features_;
  at::Tensor learned_rows_;

  struct Fetched {
    int step = 0;
    at::Tensor h;
    std::int64_t version = 0;
    bool with_gradient = false;
    at::Tensor sources;
  };
  std::vector<Fetched> fetched_;
};

}  // namespace graft
