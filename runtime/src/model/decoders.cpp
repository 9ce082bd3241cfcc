#include "runtime/src/model/decoders.hpp"

#include <spdlog/fmt/fmt.h>
#include <torch/nn/init.h>
#include <torch/nn/modules/linear.h>

#include <map>

#include "core/src/config/link_options.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// A loss that compares scores does not see what is added to them all, so the gradients of a bias often cancel. What is
/// left is rounding, which differs between plans, and which Adam would follow as fast as any gradient. Here it is 0.
at::Tensor apply_without_drift(const torch::nn::Linear& layer, const at::Tensor& inputs) {
  constexpr double kRounding = 1e-6;
  const at::Tensor bias = layer->bias.expand({inputs.size(0), -1});
  if (bias.requires_grad() && at::GradMode::is_enabled())
    bias.register_hook(
        [](const at::Tensor& terms) { return terms * (terms.sum(0).abs() > kRounding * terms.abs().sum(0)); });
  return bias.addmm(inputs, layer->weight.t());
}

/// As the predictor of OGB's examples, with one hidden layer.
class MlpDecoder final : public Decoder {
 public:
  explicit MlpDecoder(const ModelSpec& spec)
      : lins_(register_module("lins", std::make_shared<Module>())),
        first_(lins_->register_module("0", torch::nn::Linear(spec.classes, spec.hidden))),
        last_(lins_->register_module("1", torch::nn::Linear(spec.hidden, 1))) {}

  at::Tensor forward(const at::Tensor& sources, const at::Tensor& targets) override {
    return apply_without_drift(last_, apply_without_drift(first_, sources * targets).relu_());
  }

 private:
  std::shared_ptr<Module> lins_;
  torch::nn::Linear first_;
  torch::nn::Linear last_;
};

/// Each end by itself, which is all that biases need, and a hidden layer over both and their product.
class LabelDecoder final : public Decoder {
 public:
  explicit LabelDecoder(const ModelSpec& spec)
      : ends_(register_module("lin", torch::nn::Linear(3 * spec.classes, spec.pair_outputs))),
        lins_(register_module("lins", std::make_shared<Module>())),
        first_(lins_->register_module("0", torch::nn::Linear(3 * spec.classes, spec.hidden))),
        last_(lins_->register_module("1", torch::nn::Linear(spec.hidden, spec.pair_outputs))) {}

  at::Tensor forward(const at::Tensor& sources, const at::Tensor& targets) override {
    const at::Tensor both = at::cat({sources, targets, sources * targets}, 1);
    return ends_->forward(both) + last_->forward(first_->forward(both).relu_());
  }

 private:
  torch::nn::Linear ends_;
  std::shared_ptr<Module> lins_;
  torch::nn::Linear first_;
  torch::nn::Linear last_;
};

/// Yang et al. (2015), with the name that PyG's has.
class DistMult final : public Decoder {
 public:
  explicit DistMult(const ModelSpec& spec)
      : weight_(register_module("rel_emb", std::make_shared<Module>())
                    ->register_parameter("weight", at::empty({spec.relations, spec.classes}))) {
    torch::nn::init::xavier_uniform_(weight_);
  }

  std::optional<at::Tensor> queries(const at::Tensor& sources, const at::Tensor& relations) override {
    return sources * weight_.index_select(0, relations);
  }

 private:
  at::Tensor weight_;
};

/// Trouillon et al. (2016): Re(sum of source * relation * conjugate of target). The first half of an embedding is real
/// and the second imaginary; an odd last column is real. It starts as the dot product.
class ComplEx final : public Decoder {
 public:
  explicit ComplEx(const ModelSpec& spec)
      : half_(spec.classes / 2),
        weight_(register_module("rel_emb", std::make_shared<Module>())
                    ->register_parameter("weight", at::ones({spec.relations, spec.classes}))) {
    weight_.detach().narrow(1, half_, half_).zero_();
  }

  std::optional<at::Tensor> queries(const at::Tensor& sources, const at::Tensor& relations) override {
    const std::array sizes{half_, half_, sources.size(1) % 2};
    const std::vector<at::Tensor> s = sources.split_with_sizes(sizes, 1);
    const std::vector<at::Tensor> r = weight_.index_select(0, relations).split_with_sizes(sizes, 1);
    return at::cat({(s[0] * r[0]) - (s[1] * r[1]), (s[0] * r[1]) + (s[1] * r[0]), s[2] * r[2]}, 1);
  }

 private:
  std::int64_t half_;
  at::Tensor weight_;
};

std::map<std::string, DecoderFactory>& decoder_factories() {
  static std::map<std::string, DecoderFactory> registered{
      {"complex", [](const ModelSpec& spec) { return std::make_shared<ComplEx>(spec); }},
      {"distmult", [](const ModelSpec& spec) { return std::make_shared<DistMult>(spec); }},
      {"mlp", [](const ModelSpec& spec) { return std::make_shared<MlpDecoder>(spec); }}};
  return registered;
}

}  // namespace

std::optional<at::Tensor> Decoder::queries(const at::Tensor& /*sources*/, const at::Tensor& /*relations*/) {
  return {};
}

at::Tensor Decoder::forward(const at::Tensor& /*sources*/, const at::Tensor& /*targets*/) {
  throw ContractError("a decoder overrides queries, forward or forward_by_relation");
}

at::Tensor Decoder::forward_by_relation(const at::Tensor& sources, const at::Tensor& targets,
                                        const at::Tensor& relations) {
  const std::optional<at::Tensor> rows = queries(sources, relations);
  return rows ? (*rows * targets).sum(1) : forward(sources, targets);
}

void register_decoder(const std::string& name, DecoderFactory factory) {
  decoder_factories()[name] = std::move(factory);
}

void add_decoder(Model& model, const std::string& name, const ModelSpec& spec) {
  if (name == kDotDecoder) return;
  if (!decoder_factories().contains(name)) {
    std::vector<std::string> names{kDotDecoder};
    for (const auto& [known, factory] : decoder_factories()) names.push_back(known);
    throw InputError(fmt::format("link.decoder is {}; expected one of {}", quote(name), quote_some(names)));
  }
  if (decoder_of(model) != nullptr || model.named_children().contains("decoder"))
    throw InputError("link.decoder is set, and the model has a decoder of its own; leave the key out");
  model.register_module("decoder", decoder_factories().at(name)(spec));
}

void add_decoder_of_labels(Model& model, const ModelSpec& spec) {
  if (decoder_of(model) == nullptr) model.register_module("decoder", std::make_shared<LabelDecoder>(spec));
  const at::NoGradGuard no_gradients;
  const at::Tensor end = at::zeros({1, spec.classes});
  const std::int64_t outputs = decoder_of(model)->forward_by_relation(end, end, at::zeros({1}, at::kLong)).numel();
  if (outputs != spec.pair_outputs)
    throw InputError(
        fmt::format("the decoder gives {} scores for a pair, and the labels need {}; leave link.decoder "
                    "out, or give the decoder ModelSpec::pair_outputs",
                    outputs, spec.pair_outputs));
}

bool has_queries(Decoder& decoder, const at::Tensor& embeddings) {
  const at::NoGradGuard no_gradients;
  return decoder.queries(embeddings.narrow(0, 0, 0), at::empty({0}, embeddings.options().dtype(at::kLong))).has_value();
}

Decoder* decoder_of(const Model& model) {
  for (const auto& child : model.children()) {
    if (auto* const decoder = dynamic_cast<Decoder*>(child.get())) return decoder;
  }
  return nullptr;
}

}  // namespace graft
