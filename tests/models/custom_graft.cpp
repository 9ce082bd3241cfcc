#include <ATen/ATen.h>
#include <torch/nn/modules/linear.h>

#include <cstdlib>

#include <graft/cli/command_line.hpp>
#include <graft/runtime/model.hpp>

#include "tests/stand_ins/nccl_adapter.hpp"

/// The graft program with models that use the layer API in other ways than the built-in ones do.
namespace {

/// Every form of every Block function, with plain LibTorch between them. test_custom_models.py has it in PyTorch.
class Mixed : public graft::Model {
 public:
  explicit Mixed(const graft::ModelSpec& spec)
      : first_(register_module("first", torch::nn::Linear(spec.features, spec.hidden))),
        shared_(register_module("shared", torch::nn::Linear(spec.hidden, spec.hidden))),
        last_(register_module("last", torch::nn::Linear(spec.hidden, spec.classes))),
        dropout_(register_module("dropout", std::make_shared<graft::Dropout>(spec.dropout))) {}

  at::Tensor forward(const graft::Pass& pass) override {
    using graft::Reduce;
    const at::Tensor x = pass.features();
    at::Tensor h = first_(pass.block(0).propagate(x, Reduce::mean) + pass.block(0).targets(x)).tanh();

    const graft::Block block = pass.block(1);
    const at::Tensor gate = block.linear(h, shared_->weight, shared_->bias, {.relu = true});
    const at::Tensor summed = block.propagate(gate, Reduce::sum, {.bias = shared_->bias, .activation = {.relu = true}});
    h = summed.sigmoid() *
        block.propagate(h, Reduce::mean, {.weight = shared_->weight, .root_weight = shared_->weight});
    h = block.activate(h, {.dropout = dropout_.get()});
    return pass.block(2).propagate(h, Reduce::symmetric, {.weight = last_->weight, .bias = last_->bias});
  }

 private:
  torch::nn::Linear first_;
  torch::nn::Linear shared_;
  torch::nn::Linear last_;
  std::shared_ptr<graft::Dropout> dropout_;
};

/// Its weight is detached, and must stay as it is.
class Frozen : public graft::Model {
 public:
  explicit Frozen(const graft::ModelSpec& spec)
      : only_(register_module("only", torch::nn::Linear(spec.features, spec.classes))) {}

  at::Tensor forward(const graft::Pass& pass) override {
    return pass.block(0).propagate(pass.features(), graft::Reduce::mean,
                                   {.weight = only_->weight.detach(), .bias = only_->bias});
  }

 private:
  torch::nn::Linear only_;
};

/// Every function on edges. test_custom_models.py has it in PyTorch.
class OnEdges : public graft::Model {
 public:
  explicit OnEdges(const graft::ModelSpec& spec)
      : first_(register_module("first", torch::nn::Linear(spec.features, spec.hidden))),
        last_(register_module("last", torch::nn::Linear(spec.hidden, spec.classes))) {}

  at::Tensor forward(const graft::Pass& pass) override {
    using graft::Reduce;
    at::Tensor h = pass.block(0).propagate(pass.features(), Reduce::weighted_mean,
                                           {.weight = first_->weight, .bias = first_->bias}) +
                   pass.block(0).linear(pass.block(0).targets(pass.features()), first_->weight, {});

    const graft::Block block = pass.block(1);
    const auto message = [](const graft::Edges& e) { return e.weight * (e.src - 2 * e.dst).sin(); };
    h = block.propagate(h, Reduce::mean, message) + block.propagate(h, Reduce::max, message) +
        block.propagate(h, Reduce::weighted_sum) / 20;

    const graft::EdgeSet edges = pass.block(2).edges();
    const at::Tensor attention = edges.softmax((edges.src(h) * edges.dst(h)).mean(1, true));
    return edges.propagate(h, attention, {.weight = last_->weight}) +
           pass.block(2).propagate(h - pass.block(2).mean_over_vertices(h), Reduce::max,
                                   {last_->weight, last_->weight, last_->bias});
  }

 private:
  torch::nn::Linear first_;
  torch::nn::Linear last_;
};

/// Goes wrong in the way that the variable FAULT names.
class Faulty : public Mixed {
 public:
  using Mixed::Mixed;

  at::Tensor forward(const graft::Pass& pass) override {
    const std::string fault = secure_getenv("FAULT");
    const char* rank = secure_getenv("OMPI_COMM_WORLD_RANK");
    const bool later = ++passes_ > 5;
    if (fault == "rows") pass.block(1).propagate(pass.features(), graft::Reduce::sum);
    if (fault == "blocks" && later) pass.block(3);
    if (fault == "extra" && later && std::string(rank) == "1")
      pass.block(0).propagate(pass.features(), graft::Reduce::sum);
    if (fault == "throw" && later && std::string(rank) == "1") throw std::runtime_error("the device is on fire");
    return Mixed::forward(pass);
  }

 private:
  int passes_ = 0;
};

class Distance : public graft::Decoder {
 public:
  at::Tensor forward(const at::Tensor& sources, const at::Tensor& targets) override {
    return bias_ - (sources - targets).square().sum(1);
  }

 private:
  at::Tensor bias_ = register_parameter("bias", at::ones({1}));
};

}  // namespace

int main(int argc, char** argv) {
  graft::register_model("mixed", [](const graft::ModelSpec& spec) { return std::make_shared<Mixed>(spec); },
                        {.help = "a bit of everything", .keys = {{"hops"}}, .options = {{"spice", "how much more"}}});
  graft::register_model("frozen", [](const graft::ModelSpec& spec) { return std::make_shared<Frozen>(spec); });
  graft::register_model("on_edges", [](const graft::ModelSpec& spec) { return std::make_shared<OnEdges>(spec); });
  graft::register_model("faulty", [](const graft::ModelSpec& spec) { return std::make_shared<Faulty>(spec); });
  graft::register_decoder("distance", [](const graft::ModelSpec&) { return std::make_shared<Distance>(); });
  graft::test::use_stand_in_for_nccl();
  return graft::run_command_line(argc, argv);
}
