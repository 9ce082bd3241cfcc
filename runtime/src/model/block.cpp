#include <ATen/ops/empty_like.h>
#include <spdlog/fmt/fmt.h>

#include <graft/core/error.hpp>
#include <graft/runtime/model.hpp>

#include "runtime/src/model/arguments.hpp"
#include "runtime/src/model/layer_access.hpp"
#include "runtime/src/model/pass_state.hpp"

namespace graft {

Dropout::Dropout(double probability) : probability_(probability) {
  if (probability >= 0 && static_cast<float>(probability) < 1) return;
  throw ContractError(fmt::format("the dropout probability {} is outside [0, 1)", probability));
}

Rows::Rows(at::Tensor dense) : values_(std::move(dense)) {
  if (!values_.defined() || values_.dim() != 2 || values_.scalar_type() != at::kFloat) {
    throw ContractError("rows must be a float32 tensor of shape [vertices, width]");
  }
  size_ = values_.size(0);
  width_ = values_.size(1);
}

Rows::operator at::Tensor() const { return features_of_ == nullptr ? values_ : features_of_->dense_features(); }

Rows Pass::features() const { return state_->features(); }

Rows Pass::given_features() const { return state_->given_features(); }

at::Tensor Pass::learned_rows() const { return state_->learned_rows(); }

Block Pass::block(int step) const {
  state_->step(step);
  return {*state_, step};
}

std::int64_t Block::num_inputs() const { return pass_->step(step_).inputs; }

std::int64_t Block::num_targets() const { return pass_->step(step_).targets; }

at::Tensor Block::targets(const Rows& h) const {
  require_rows(h, pass_->step(step_), step_, false);
  return at::Tensor(h).narrow(0, 0, num_targets());
}

at::Tensor Block::propagate(const Rows& h, Reduce reduce, const Transform& transform) const {
  require_rows(h, pass_->step(step_), step_, false);
  const Parameters parameters{.weight = transform.weight, .root_weight = transform.root_weight, .bias = transform.bias};
  check_parameters(parameters, h.width());

  if (reduce == Reduce::max) {
    const at::Tensor most = maximum_of_sources(edges(), h, false);
    if (!parameters.root_weight.defined())
      return parameters.weight.defined() ? linear(most, parameters.weight, parameters.bias, transform.activation)
                                         : add_bias(most, parameters.bias, transform.activation);
    return add_bias(linear(most, parameters.weight, {}) + linear(targets(h), parameters.root_weight, {}),
                    parameters.bias, transform.activation);
  }

  static_assert(static_cast<int>(Reduce::normalized) == static_cast<int>(Weighting::normalized));
  const Reduction reduction{.weighting = static_cast<Weighting>(reduce), .is_of_features = pass_->is_features(h)};
  pass_->backend().use_loops(step_, loops_of(reduction.weighting));
  pass_->log().add(fmt::format("propagate with Reduce {}{}", static_cast<int>(reduce),
                               reduction.is_of_features ? " of the features" : ""),
                   step_, h, parameters.weight);
  const Epilogue epilogue = pass_->epilogue_of(transform.activation);
  return pass_->log().watch(
      pass_->reduced(step_, [&] { return pass_->backend().propagate(step_, h, reduction, parameters, epilogue); }));
}

at::Tensor Block::propagate(const Rows& h, Reduce reduce, const EdgeFunction& message) const {
  const EdgeSet set = edges();
  return set.reduce(message({set.src(h), set.dst(h), set.weights()}), reduce);
}

EdgeSet Block::edges(Loops loops) const {
  pass_->backend().use_loops(step_, loops == Loops::one_each ? SelfLoops::add : SelfLoops::keep);
  pass_->backend().use_edges(step_);
  pass_->log().add(fmt::format("edges on block {}", step_));
  return {*pass_, step_};
}

at::Tensor Block::propagate_by_relation(const Rows& h, Reduce reduce, const Transform& transform) const {
  require_rows(h, pass_->step(step_), step_, false);
  check_relation_weight(transform.weight, std::ssize(pass_->settings().relation_shares), h.width());
  check_parameters({.weight = transform.weight[0], .root_weight = transform.root_weight, .bias = transform.bias},
                   h.width());
  if (reduce != Reduce::sum && reduce != Reduce::mean && reduce != Reduce::weighted_sum &&
      reduce != Reduce::weighted_mean)
    throw ContractError("a relation's rows are reduced with sum, mean, weighted_sum or weighted_mean");

  const Reduction reduction{.weighting = static_cast<Weighting>(reduce), .is_of_features = pass_->is_features(h)};
  pass_->backend().use_relations(step_);
  pass_->log().add(fmt::format("propagate_by_relation with Reduce {}{}", static_cast<int>(reduce),
                               reduction.is_of_features ? " of the features" : ""),
                   step_, h, transform.weight[0]);
  const Parameters parameters{.weight = transform.weight, .root_weight = transform.root_weight, .bias = transform.bias};
  const Epilogue epilogue = pass_->epilogue_of(transform.activation);
  return pass_->log().watch(pass_->reduced(
      step_, [&] { return pass_->backend().propagate_by_relation(step_, h, reduction, parameters, epilogue); }));
}

EdgeSet Block::edges_by_relation() const {
  pass_->backend().use_relations(step_);
  pass_->backend().use_edges(step_);
  pass_->log().add(fmt::format("edges by relation on block {}", step_));
  EdgeSet set(*pass_, step_);
  set.is_typed_ = true;
  return set;
}

EdgeSet Block::edges_of(int relation) const {
  const std::int64_t relations = std::ssize(pass_->settings().relation_shares);
  if (relation < 0 || relation >= relations)
    throw ContractError(fmt::format("the relation {} is outside [0, {})", relation, relations));
  EdgeSet set = edges_by_relation();
  set.relation_ = relation;
  return set;
}

std::int64_t Block::num_vertices() const { return pass_->vertices(); }

at::Tensor Block::mean_over_vertices(const Rows& h) const {
  require_rows(h, pass_->step(step_), step_, true);
  pass_->log().add("mean_over_vertices", step_, h);
  return pass_->log().watch(pass_->backend().mean_over_vertices(step_, h, num_vertices()));
}

Statistics Block::statistics(const Rows& h) const {
  require_rows(h, pass_->step(step_), step_, true);
  pass_->log().add("statistics", step_, h);
  return pass_->backend().statistics(step_, at::Tensor(h).detach().contiguous());
}

at::Tensor Block::normalize(const Rows& h, const Statistics& statistics, const at::Tensor& weight,
                            const at::Tensor& bias, double epsilon, const Activation& activation) const {
  require_rows(h, pass_->step(step_), step_, true);
  for (const at::Tensor& vector : {statistics.mean, statistics.variance, weight, bias}) {
    if (!vector.defined() || vector.sizes() != at::IntArrayRef{h.width()} || vector.scalar_type() != at::kFloat)
      throw ContractError("a norm's statistics, weight and bias have one float32 for each column of the rows");
  }
  pass_->log().add("normalize", step_, h);
  return pass_->log().watch(pass_->backend().normalize(
      step_, h, {statistics, epsilon}, {.weight = weight, .bias = bias}, pass_->epilogue_of(activation)));
}

void Block::offer_embedding(const std::string& name, const Rows& h) const {
  require_rows(h, pass_->step(step_), step_, true);
  pass_->log().add("offer_embedding " + name, step_, h);
  pass_->backend().offer_embedding(name, h);
}

at::Tensor Block::add_bias(const at::Tensor& h, const at::Tensor& bias, const Activation& activation) const {
  const Epilogue epilogue = pass_->epilogue_of(activation);
  return bias.defined() || epilogue.makes_zeros() ? pass_->backend().transform(step_, h, {.bias = bias}, epilogue) : h;
}

at::Tensor Block::linear(const Rows& h, const at::Tensor& weight, const at::Tensor& bias,
                         const Activation& activation) const {
  require_rows(h, pass_->step(step_), step_, true);
  if (!weight.defined()) throw ContractError("linear needs a weight");
  const Parameters parameters{.weight = weight, .bias = bias};
  const Epilogue epilogue = pass_->epilogue_of(activation);
  check_parameters(parameters, h.width());

  pass_->log().add("linear", step_, h, weight);
  return pass_->backend().transform(step_, h, parameters, epilogue);
}

Rows Block::activate(const Rows& h, const Activation& activation) const {
  require_rows(h, pass_->step(step_), step_, true);
  const Epilogue epilogue = pass_->epilogue_of(activation);
  if (!epilogue.makes_zeros()) return h;
  if (const Csr* pattern = RowsAccess::pattern(h); pattern != nullptr && !epilogue.relu) {
    const at::Tensor dropped = at::empty_like(RowsAccess::stored(h));
    pass_->device().drop_sparse(epilogue, {pattern, RowsAccess::stored(h).data_ptr<float>()},
                                dropped.data_ptr<float>());
    return RowsAccess::with_values(h, dropped);
  }
  return pass_->backend().transform(step_, h, {}, epilogue);
}

}  // namespace graft
