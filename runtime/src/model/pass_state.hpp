#pragma once

#include <map>
#include <string>
#include <vector>

#include <graft/runtime/model.hpp>

#include "runtime/src/model/backend.hpp"
#include "runtime/src/model/call_log.hpp"
#include "runtime/src/model/reduced_rows.hpp"

namespace graft {

struct PassSettings {
  std::int64_t vertices = 0;  // of the whole graph
  std::int64_t outputs = 0;   // the width of the model's result
  std::int64_t learned_width = 0;
  std::span<const double> relation_shares;  // of the edges; one for an untyped graph
  bool hides_edges = false;                 // others in each pass
  std::uint64_t dropout_seed = 0;
  const std::vector<std::string>* traced_calls = nullptr;  // to expect
  ReducedRows* in_blocks = nullptr;                        // for a run on one block, which leaves some calls out
};

/// Everything that the public Pass, Block and EdgeSet stand for during one forward pass.
class PassState {
 public:
  PassState(Backend& backend, const PassSettings& settings)
      : backend_(&backend),
        settings_(settings),
        log_(settings.in_blocks == nullptr ? settings.traced_calls : nullptr) {}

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
  /// The result of `reduce`, which has a row for each of the step's targets and is all that the model gets of the
  /// edges.
  at::Tensor reduced(int step, const std::function<at::Tensor()>& reduce);
  /// Each use of a Dropout in a pass has its own mask.
  Epilogue epilogue_of(const Activation& activation);

  std::int64_t vertices() const { return settings_.vertices; }
  const PassSettings& settings() const { return settings_; }
  Backend& backend() const { return *backend_; }
  Device& device() const { return *backend_->schedule().device; }
  /// By step, for each target.
  const std::map<int, double>& reduced_bytes() const { return reduced_bytes_; }
  CallLog& log() { return log_; }

 private:
  Backend* backend_;
  PassSettings settings_;
  CallLog log_;
  std::map<std::string, int> dropout_uses_;  // by the Dropout's path
  std::map<int, double> reduced_bytes_;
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
