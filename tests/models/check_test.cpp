#include <gmock/gmock.h>

#include <graft/models/gat.hpp>
#include <graft/models/gin.hpp>
#include <graft/runtime/check.hpp>

namespace graft::test {
namespace {

using testing::HasSubstr;
using Body = std::function<at::Tensor(const Block&, const at::Tensor&)>;

/// Two blocks of `body` between two products.
class Around : public Model {
 public:
  Around(const ModelSpec& spec, Body body)
      : in_(register_module("in", torch::nn::Linear(spec.features, spec.hidden))),
        out_(register_module("out", torch::nn::Linear(spec.hidden, spec.classes))),
        body_(std::move(body)) {}

  at::Tensor forward(const Pass& pass) override {
    return out_(body_(pass.block(1), body_(pass.block(0), in_(at::Tensor(pass.features()))).tanh()));
  }

 private:
  torch::nn::Linear in_;
  torch::nn::Linear out_;
  Body body_;
};

CheckResult check_body(const Body& body, const CheckOptions& options = {}) {
  return check_model([&](const ModelSpec& spec) { return std::make_shared<Around>(spec, body); }, options);
}

class AttentionThenGin : public Model {
 public:
  explicit AttentionThenGin(const ModelSpec& spec)
      : first_(
            register_module("first", std::make_shared<GatLayer>(spec.features, 5, GatOptions{3, true, spec.dropout}))),
        second_(register_module("second", std::make_shared<GinLayer>(15, spec.hidden, Norm::batch))),
        third_(register_module(
            "third", std::make_shared<GatLayer>(spec.hidden, spec.classes, GatOptions{2, false, spec.dropout}))) {}

  at::Tensor forward(const Pass& pass) override {
    return third_->forward(pass.block(2),
                           second_->forward(pass.block(1), first_->forward(pass.block(0), pass.features())));
  }

 private:
  std::shared_ptr<Layer> first_, second_, third_;
};

TEST(CheckModel, PassesEveryFunctionOfTheLayerApi) {
  std::vector<Body> bodies{[](const Block& block, const at::Tensor& h) {
    return block.propagate(h - block.mean_over_vertices(h), Reduce::mean);
  }};
  for (const Reduce reduce : {Reduce::sum, Reduce::symmetric, Reduce::weighted_sum, Reduce::weighted_mean, Reduce::max})
    bodies.emplace_back([=](const Block& block, const at::Tensor& h) { return block.propagate(h, reduce); });
  for (const Reduce reduce : {Reduce::sum, Reduce::mean, Reduce::max}) {
    bodies.emplace_back([=](const Block& block, const at::Tensor& h) {
      return block.propagate(h, reduce, [](const Edges& e) { return e.weight * (e.src - e.dst).sin(); }) +
             block.propagate(h, Reduce::weighted_mean);
    });
  }
  for (const Loops loops : {Loops::as_given, Loops::one_each}) {
    bodies.emplace_back([=](const Block& block, const at::Tensor& h) {
      const EdgeSet edges = block.edges(loops);
      return edges.reduce(edges.src(h) * edges.features().sum(1, true), Reduce::mean);
    });
  }
  for (const Body& body : bodies) {
    const CheckResult result = check_body(body);
    EXPECT_TRUE(result) << result.message;
  }
  const CheckResult result = check_model([](const ModelSpec& spec) { return std::make_shared<AttentionThenGin>(spec); },
                                         {.overrides = {"model.dropout=0.3"}});
  EXPECT_TRUE(result) << result.message;
}

/// Its first aggregation is precomputed, and it needs inputs for which it has no target.
class CentredFeatures : public Model {
 public:
  explicit CentredFeatures(const ModelSpec& spec)
      : out_(register_module("out", torch::nn::Linear(spec.features, spec.classes))) {}

  at::Tensor forward(const Pass& pass) override {
    const Block block = pass.block(0);
    return out_(block.propagate(pass.features(), is_training() ? Reduce::mean : Reduce::weighted_mean) -
                block.mean_over_vertices(pass.features()));
  }

 private:
  torch::nn::Linear out_;
};

TEST(CheckModel, AStatisticOfTheFeaturesGoesWithPruning) {
  const CheckResult result = check_model([](const ModelSpec& spec) { return std::make_shared<CentredFeatures>(spec); });
  EXPECT_TRUE(result) << result.message;
}

TEST(CheckModel, FindsWhatDependsOnThePlan) {
  const auto message_for = [](const Body& body) {
    const CheckResult result = check_body(body);
    EXPECT_FALSE(result);
    return result.message;
  };
  EXPECT_THAT(
      message_for([](const Block& block, const at::Tensor& h) { return block.propagate(h - h.mean(0), Reduce::mean); }),
      HasSubstr("in the scores"));
  EXPECT_THAT(message_for([](const Block& block, const at::Tensor& h) {
                return block.propagate(at::dropout(h, 0.5, true), Reduce::mean);
              }),
              HasSubstr("in the scores"));
  EXPECT_THAT(message_for([](const Block& block, const at::Tensor& h) {
                return block.propagate(h + (h.sum(0) - h.sum(0).detach()), Reduce::mean);
              }),
              HasSubstr("in the gradient of 'in."));
}

TEST(CheckModel, ABrokenContractOnOneRankIsAMessageAndNoHang) {
  // The traced blocks have about 64 rows and the whole graph 300, so this is true on some ranks of a plan alone.
  const auto is_odd_one = [](const Block& block) { return block.num_targets() < 60; };
  const std::vector<std::pair<Body, std::string>> faults{
      {[&](const Block& block, const at::Tensor& h) {
         return is_odd_one(block) ? block.targets(h) : block.propagate(h, Reduce::sum);
       },
       "when it was traced"},
      {[&](const Block& block, const at::Tensor& h) {
         return block.propagate(h, is_odd_one(block) ? Reduce::max : Reduce::sum);
       },
       "when it was traced"},
      {[&](const Block& block, const at::Tensor& h) {
         return block.propagate(is_odd_one(block) ? h.detach() : h, Reduce::sum);
       },
       "with a gradient"},
      {[&](const Block& block, const at::Tensor& h) {
         const at::Tensor sums = block.propagate(h, Reduce::sum);
         return is_odd_one(block) ? block.targets(h) : sums;
       },
       "unused"},
      {[](const Block& block, const at::Tensor& h) { return block.edges().reduce(h, Reduce::sum); },
       "expected float32 of shape [edges, width]"},
      {[](const Block& block, const at::Tensor& h) { return block.propagate(block.targets(h), Reduce::sum); },
       "input rows"},
      {[](const Block& block, const at::Tensor& h) {
         return block.propagate(h, Reduce::symmetric) + block.propagate(h, Reduce::max);
       },
       "use one kind"}};
  for (const auto& [body, message] : faults) EXPECT_THAT(check_body(body, {.ranks = {3}}).message, HasSubstr(message));
}

}  // namespace
}  // namespace graft::test
