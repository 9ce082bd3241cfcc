#include <gtest/gtest.h>
#include <torch/nn/modules/linear.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "comm/src/transport/loopback.hpp"
#include "datasets/src/readers/generate.hpp"
#include "runtime/src/train/set_up.hpp"

/// Each operation's gradients against central differences of its own forward pass.
namespace graft::test {
namespace {

struct Weights {
  at::Tensor weight;
  at::Tensor root_weight;
  at::Tensor bias;
  const Dropout* dropout = nullptr;
};

using Body = std::function<at::Tensor(const Block&, const Rows&, const Weights&)>;

struct Case {
  std::string name;
  Body body;
};

/// One operation on the features, or on a product of them, whose gradient then tests that of the operation's input.
class OneOperation : public Model {
 public:
  OneOperation(const ModelSpec& spec, Body body, bool on_features, std::int64_t out_width)
      : first_(register_module("first", torch::nn::Linear(spec.features, spec.features))),
        weights_{.weight = register_parameter("weight", at::randn({out_width, spec.features}) / 4),
                 .root_weight = register_parameter("root_weight", at::randn({out_width, spec.features}) / 4),
                 .bias = register_parameter("bias", at::randn({out_width})),
                 .dropout = register_module("dropout", std::make_shared<Dropout>(0.3)).get()},
        body_(std::move(body)),
        on_features_(on_features),
        classes_(spec.classes) {}

  at::Tensor forward(const Pass& pass) override {
    const Rows h = on_features_ ? pass.features() : Rows(first_(at::Tensor(pass.features())));
    const at::Tensor out = body_(pass.block(0), h, weights_);
    return out.matmul(at::arange(out.size(1) * classes_).sin().view({out.size(1), classes_}));
  }

 private:
  torch::nn::Linear first_;
  Weights weights_;
  Body body_;
  bool on_features_;
  std::int64_t classes_;
};

std::vector<Case> cases() {
  std::vector<Case> all{
      {"linear", [](const Block& block, const Rows& h,
                    const Weights& w) { return block.targets(block.linear(h, w.weight, w.bias, {true, w.dropout})); }},
      {"linear with dropout alone",
       [](const Block& block, const Rows& h, const Weights& w) {
         return block.targets(block.linear(h, w.weight, {}, {false, w.dropout}));
       }},
      {"activate",
       [](const Block& block, const Rows& h, const Weights& w) {
         return block.targets(block.activate(block.linear(h, w.weight, w.bias), {true, w.dropout}));
       }},
      {"mean_over_vertices",
       [](const Block& block, const Rows& h, const Weights& w) {
         const at::Tensor rows = block.linear(h, w.weight, w.bias);
         return block.targets(rows) * block.mean_over_vertices(rows);
       }},
      {"normalize",
       [](const Block& block, const Rows& h, const Weights& w) {
         const at::Tensor rows = block.linear(h, w.weight, {}).sin();
         return block.targets(
             block.normalize(rows, block.statistics(rows), w.bias + 1, w.bias, 0.1, {false, w.dropout}));
       }},
      {"additive_scores",
       [](const Block& block, const Rows& h, const Weights& w) {
         const EdgeSet edges = block.edges();
         const at::Tensor sources = block.linear(h, w.weight, {});
         const at::Tensor targets = block.linear(h, w.root_weight, {});
         return edges.propagate(sources, edges.additive_scores(sources, targets, w.bias.unsqueeze(0), 0.8).sin());
       }},
      {"attention", [](const Block& block, const Rows& h, const Weights& w) {
         const EdgeSet edges = block.edges(Loops::one_each);
         const at::Tensor scores = block.linear(h, w.root_weight.narrow(0, 0, 2), {});
         const at::Tensor attention =
             edges.dropout(edges.softmax((edges.src(scores) + edges.dst(scores)).sin()), *w.dropout);
         return edges.propagate(h, attention, {.weight = w.weight, .bias = w.bias});
       }}};

  for (const Reduce reduce :
       {Reduce::sum, Reduce::mean, Reduce::symmetric, Reduce::weighted_sum, Reduce::weighted_mean, Reduce::max}) {
    const std::string name = "Reduce " + std::to_string(static_cast<int>(reduce));
    all.push_back({name + " alone", [=](const Block& block, const Rows& h, const Weights& w) {
                     return block.linear(block.propagate(h, reduce), w.weight, {});
                   }});
    all.push_back({name + " fused", [=](const Block& block, const Rows& h, const Weights& w) {
                     return block.propagate(h, reduce, {w.weight, w.root_weight, w.bias, {true, w.dropout}});
                   }});
  }
  for (const Reduce reduce : {Reduce::sum, Reduce::mean, Reduce::max}) {
    all.push_back({"messages with Reduce " + std::to_string(static_cast<int>(reduce)),
                   [=](const Block& block, const Rows& h, const Weights& w) {
                     const auto message = [](const Edges& e) { return e.weight * (e.src - 2 * e.dst).sin(); };
                     return block.propagate(block.linear(h, w.weight, w.bias), reduce, EdgeFunction(message));
                   }});
  }
  return all;
}

class AwkwardSources final : public JobSources {
 public:
  std::shared_ptr<Inputs> inputs(const InputRequest& /*job*/) override {
    return std::make_shared<Inputs>(awkward_dataset());
  }
};

void expect_gradients_of_differences(const ModelFactory& factory) {
  constexpr double kTolerance = 0.01;  // of the gradient's length
  const Loopback alone(1);
  Platform platform(alone[0]);
  AwkwardSources sources;
  sources.set_cluster(uniform_cluster(1));
  const SetUp ready = set_up(platform, {.comm = {.islands = IslandChoice::none}},
                             {.factory = factory, .show_job = {}, .show_plan = {}}, sources);

  TimeSpent time;
  const auto loss = [&] {
    const at::Tensor scores = ready.rank->forward({.dropout_seed = 7}, time).to(at::kDouble);
    return (scores * at::arange(scores.numel()).cos().view(scores.sizes())).sum();
  };
  loss().backward();

  int checked = 0;
  for (const auto& named : ready.rank->model().named_parameters()) {
    const at::Tensor gradient = named.value().grad();
    if (!gradient.defined()) continue;
    const at::Tensor values = named.value().detach();
    const at::Tensor before = values.clone();
    const auto loss_at = [&](const at::Tensor& offset) {
      values.copy_(before + offset);
      return loss().item<double>();
    };

    for (const at::Tensor& towards : {gradient, at::randn_like(gradient), at::randn_like(gradient)}) {
      const at::Tensor direction = towards / towards.norm();
      const auto expected = (gradient * direction).sum().item<double>();
      // A long step may cross a corner of ReLU or max, and a short one drowns in rounding.
      double error = std::numeric_limits<double>::infinity();
      for (const double step : {4e-3, 1e-3, 2.5e-4, 6e-5}) {
        const double slope = (loss_at(step * direction) - loss_at(-step * direction)) / (2 * step);
        error = std::min(error, std::abs(slope - expected));
      }
      EXPECT_LT(error, kTolerance * gradient.norm().item<double>()) << named.key();
    }
    values.copy_(before);
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

TEST(Gradients, OfEveryOperationMatchFiniteDifferences) {
  for (const Case& tried : cases()) {
    for (const bool on_features : {false, true}) {
      for (const std::int64_t width : {6, 20}) {  // the product comes before the aggregation, or after it
        SCOPED_TRACE(testing::Message() << tried.name << (on_features ? " of the features" : "") << " to " << width);
        expect_gradients_of_differences([&](const ModelSpec& spec) {
          return std::make_shared<OneOperation>(spec, tried.body, on_features, width);
        });
      }
    }
  }
}

}  // namespace
}  // namespace graft::test
