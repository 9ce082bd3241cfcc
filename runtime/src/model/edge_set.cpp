#include <graft/core/error.hpp>

#include "runtime/src/model/arguments.hpp"
#include "runtime/src/model/layer_access.hpp"
#include "runtime/src/model/pass_state.hpp"
#include "runtime/src/ops/relation_operations.hpp"

#include <algorithm>

namespace graft {

/// What an EdgeSet's functions share.
class EdgeSetAccess {
 public:
  explicit EdgeSetAccess(const EdgeSet& set)
      : pass_(set.pass_),
        step_(set.step_),
        relation_(set.relation_),
        has_bundles_(set.is_typed_ && set.relation_ == kAllRelations) {}

  std::shared_ptr<const StepEdges> edges() const { return pass_->backend().schedule().edges(step_, relation_); }
  EdgeOperations operations() const { return {pass_->backend().exchange(), edges()}; }

  at::Tensor run(EdgeOperation (EdgeOperations::*make)() const, Rule::Tensors inputs) const {
    return run((operations().*make)(), std::move(inputs));
  }
  at::Tensor run(EdgeOperation operation, Rule::Tensors inputs) const {
    if (relation_ != kAllRelations) operation.effort.share = pass_->settings().relation_shares[relation_];
    return pass_->log().watch(pass_->backend().on_edges(step_, std::move(operation), std::move(inputs)));
  }

  /// In a sample, each edge's row times the number of edges that it stands for.
  at::Tensor for_all_edges(const at::Tensor& values) const {
    return edges()->is_sampled ? values * operations().column(&StepEdges::multiplicities) : values;
  }

  /// In a sample, an edge counts as often in the denominator as it later does in a sum.
  at::Tensor softmax(const at::Tensor& scores) const {
    if (!edges()->is_sampled) return run(&EdgeOperations::softmax, {scores});
    const at::Tensor multiplicities = operations().column(&StepEdges::multiplicities);
    return run(&EdgeOperations::softmax, {scores + multiplicities.log()}) / multiplicities;
  }

  static at::Tensor fetch(const EdgeSet& set, const Rows& h) { return set.fetch(h, {}); }

  /// `h` has the input rows or the target rows.
  at::Tensor rows_of_targets(const Rows& h) const {
    require_rows(h, pass_->step(step_), step_, true);
    pass_->log().add("reading the targets", step_, h);
    return from_targets(at::Tensor(h).narrow(0, 0, pass_->step(step_).targets));
  }

  at::Tensor maximum(const at::Tensor& messages, bool zero_ties) const {
    require_edge_rows(messages, edges()->size(), step_);
    pass_->log().add("maximum", step_, messages);
    return to_targets([&] { return run(operations().maximum_of_messages(zero_ties), {messages}); });
  }

  /// Between the rows of the block's targets and those of the edges' targets, which may be bundles.
  at::Tensor from_targets(const at::Tensor& rows) const { return on_bundles(spread_over_bundles, rows); }
  at::Tensor to_targets(const std::function<at::Tensor()>& reduce) const {
    return pass_->reduced(step_, [&] { return on_bundles(sum_bundles, reduce()); });
  }

  at::Tensor multiply(const at::Tensor& values, const at::Tensor& weight) const {
    if (!has_bundles_) throw ContractError("EdgeSet::linear is for Block::edges_by_relation");
    check_relation_weight(weight, std::ssize(pass_->settings().relation_shares), values.size(1));
    const std::shared_ptr<const StepEdges> all = edges();
    const std::span<const Index> relations = all->rows.relations;
    std::vector<std::int64_t> offsets{0};
    for (const std::span rows : {relations.first(all->rows.own_rows), relations.subspan(all->rows.own_rows)}) {
      for (Index relation = 0; relation < weight.size(0); ++relation)
        offsets.push_back(
            all->index.edges_of_target
                .offsets[rows.data() - relations.data() + (std::ranges::upper_bound(rows, relation) - rows.begin())]);
    }

    const auto out = static_cast<double>(weight.size(1));
    const double growth = out / static_cast<double>(values.size(1));
    const EdgeEffort effort{.streamed = 1 + growth, .stored = growth, .flops = 2 * out};
    return pass_->backend().on_edges(step_, {multiply_by_relation(pass_->device(), offsets), effort}, {weight, values});
  }

 private:
  at::Tensor on_bundles(const auto& make, const at::Tensor& rows) const {
    if (!has_bundles_) return rows;
    return pass_->backend().on_edges(step_, {make(pass_->device(), pass_->backend().schedule().steps[step_]), {}},
                                     {rows});
  }

  PassState* pass_;
  int step_;
  int relation_;
  bool has_bundles_;
};

at::Tensor maximum_as_in_torch(const EdgeSet& edges, const at::Tensor& messages) {
  return EdgeSetAccess(edges).maximum(messages, true);
}

at::Tensor maximum_of_sources(const EdgeSet& edges, const Rows& h, bool zero_ties) {
  const EdgeSetAccess set(edges);
  return set.to_targets(
      [&] { return set.run(set.operations().maximum_of_sources(zero_ties), {EdgeSetAccess::fetch(edges, h)}); });
}

std::int64_t EdgeSet::size() const { return EdgeSetAccess(*this).edges()->size(); }

at::Tensor EdgeSet::fetch(const Rows& h, const at::Tensor& weight) const {
  require_rows(h, pass_->step(step_), step_, false);
  pass_->log().add("reading the sources", step_, h, weight);
  return weight.defined() ? pass_->backend().fetch_sources(step_, h, weight) : pass_->fetch_once(step_, h);
}

at::Tensor EdgeSet::src(const Rows& h) const {
  return EdgeSetAccess(*this).run(&EdgeOperations::gather_sources, {fetch(h, {})});
}

at::Tensor EdgeSet::dst(const Rows& h) const {
  const EdgeSetAccess set(*this);
  return set.run(&EdgeOperations::gather_targets, {set.rows_of_targets(h)});
}

at::Tensor EdgeSet::additive_scores(const Rows& sources, const Rows& targets, const at::Tensor& attention,
                                    double slope) const {
  if (!attention.defined() || attention.dim() != 2 || attention.scalar_type() != at::kFloat ||
      attention.numel() != sources.width() || sources.width() != targets.width())
    throw ContractError("the attention is float32 [heads, width of a head], and both kinds of row have all heads");
  const EdgeSetAccess set(*this);
  const at::Tensor fetched = fetch(sources, {});
  return set.run(set.operations().additive_scores(static_cast<float>(slope)),
                 {attention, set.rows_of_targets(targets), fetched});
}

at::Tensor EdgeSet::weights() const {
  return is_typed_ ? at::ones({size(), 1}, floats_on(pass_->device())) : pass_->backend().edge_weights(step_);
}

at::Tensor EdgeSet::features() const {
  if (is_typed_) throw ContractError("edges that are told apart by relation have no features");
  return pass_->backend().edge_features(step_);
}

at::Tensor EdgeSet::softmax(const at::Tensor& scores) const {
  require_edge_rows(scores, size(), step_);
  pass_->log().add("softmax", step_, scores);
  return EdgeSetAccess(*this).softmax(scores);
}

at::Tensor EdgeSet::dropout(const at::Tensor& values, const Dropout& dropout) const {
  require_edge_rows(values, size(), step_);
  const Epilogue epilogue = pass_->epilogue_of({.dropout = &dropout});
  return epilogue.makes_zeros() ? pass_->backend().drop_on_edges(step_, relation_, values, epilogue) : values;
}

at::Tensor EdgeSet::reduce(const at::Tensor& messages, Reduce reduce) const {
  require_edge_rows(messages, size(), step_);

  const EdgeSetAccess set(*this);
  if (reduce == Reduce::max) return set.maximum(messages, false);
  if (reduce != Reduce::sum && reduce != Reduce::mean)
    throw ContractError("messages are reduced with sum, mean or max; multiply them by the edges' weights for the rest");
  pass_->log().add("summing the messages", step_, messages);
  return set.to_targets([&] {
    const at::Tensor sums = set.run(&EdgeOperations::sum_messages, {set.for_all_edges(messages)});
    return reduce == Reduce::sum ? sums : sums / set.operations().column(&StepEdges::degrees).clamp_min(1);
  });
}

at::Tensor EdgeSet::propagate(const Rows& h, const at::Tensor& weights, const Transform& transform) const {
  require_edge_rows(weights, size(), step_);
  if (transform.root_weight.defined())
    throw ContractError("EdgeSet::propagate takes no root_weight; add Block::linear of the targets");
  check_parameters({.weight = transform.weight, .bias = transform.bias}, h.width());

  if ((transform.weight.defined() ? transform.weight.size(0) : h.width()) % weights.size(1) != 0)
    throw ContractError("the columns of the edges' weights do not divide the rows into equal heads");
  const EdgeSetAccess set(*this);
  const Epilogue epilogue = pass_->epilogue_of(transform.activation);
  const at::Tensor sums = set.to_targets([&] {
    const at::Tensor sources = fetch(h, transform.weight);
    return set.run(set.operations().weighted_sum(epilogue), {set.for_all_edges(weights), sources});
  });
  return transform.bias.defined() || epilogue.makes_zeros()
             ? pass_->backend().transform(step_, sums, {.bias = transform.bias}, epilogue)
             : sums;
}

at::Tensor EdgeSet::linear(const at::Tensor& values, const at::Tensor& weight) const {
  require_edge_rows(values, size(), step_);
  return EdgeSetAccess(*this).multiply(values, weight);
}

}  // namespace graft
