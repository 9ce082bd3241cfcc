#include "runtime/src/ops/propagation.hpp"

#include <array>
#include <optional>

#include "runtime/src/ops/costs.hpp"

namespace graft {
namespace {

/// The gradient before the epilogue, in `storage` if it is not the given one; and the bias's gradient.
ConstMatrix undo_epilogue(Device& device, const OutputGradient& from, at::Tensor& storage) {
  if (from.bias_gradient != nullptr) device.multiply_backward({}, from, {from.gradient.rows});
  if (!from.epilogue.makes_zeros()) return from.gradient;
  storage = new_matrix(device, from.gradient.rows, from.gradient.width);
  device.activate_backward(from.epilogue, from.gradient, from.passed, matrix_of(storage));
  return matrix_of(storage);
}

/// Aggregates the input, and multiplies the targets' sums. Where the sums are not kept, the processor forms them block
/// by block inside the product. That waits for all messages first, so a pass with messages does it only to save memory.
class AggregateFirst final : public Operation {
 public:
  AggregateFirst(Operands operands, const Propagation& propagation)
      : Operation(*propagation.exchange.device, std::move(operands)),
        over_(propagation),
        traits_(traits_of_input(propagation)) {}

 private:
  std::int64_t targets() const { return over_.prepared->step().targets; }
  PreparedStep::Route forward_route() const { return over_.prepared->forward(over_.weighting, input().width); }
  bool backward_reads_input() const override { return parameters().root_weight.defined() || over_.exchange.recomputes; }

  bool works_in_blocks() const {
    return device().takes_row_lists() &&
           (over_.exchange.recomputes || (!trains() && forward_route().direction->is_silent()));
  }

  /// Whether the interior's product is done while the messages travel.
  bool works_in_two_parts() const { return device().takes_row_lists() && !over_.prepared->boundary_targets().empty(); }

  /// `meanwhile` gets the sums when those of the interior are whole.
  at::Tensor aggregate(const std::function<void(ConstMatrix)>& meanwhile = {}) const {
    Transfer transfer(over_.exchange, forward_route(), input().width, traits_);
    transfer.send(operand().dense);
    at::Tensor sums = new_matrix(targets(), input().width);
    transfer.gather_local(operand().dense, {}, matrix_of(sums));
    if (meanwhile) meanwhile(matrix_of(sums));
    transfer.finish(matrix_of(sums));
    return sums;
  }

  auto with_sums_in_blocks(const auto& use) const {
    Transfer transfer(over_.exchange, forward_route(), input().width, traits_);
    transfer.send(operand().dense);
    const std::vector<Aggregation> sums = transfer.finish_as_sums(operand().dense);
    return use(Operand{.dense = {nullptr, targets(), input().width}, .sums = sums});
  }

  at::Tensor compute() override {
    const auto multiply = [&](const Operand& sums) {
      return multiply_both(sums, operand(), parameters(), epilogue(), targets());
    };
    if (works_in_blocks()) return with_sums_in_blocks(multiply);
    at::Tensor out = new_matrix(targets(), parameters().weight.size(0));
    const auto multiply_rows = [&](ConstMatrix sums, RowSet rows) {
      multiply_both({sums}, operand(), parameters(), epilogue(), rows, matrix_of(out));
    };
    const at::Tensor sums = aggregate([&](ConstMatrix partly) {
      if (works_in_two_parts()) multiply_rows(partly, RowSet::of(over_.prepared->interior_targets()));
    });
    multiply_rows(matrix_of(sums),
                  works_in_two_parts() ? RowSet::of(over_.prepared->boundary_targets()) : RowSet{targets()});
    if (!over_.exchange.recomputes) offload(sums_ = sums);
    return out;
  }

  void differentiate(const OutputGradient& from, const Parameters& gradients) override {
    const bool to_root = input_needs_gradient() && parameters().root_weight.defined();
    const PackedMatrix weight = pack_for_backward(input_needs_gradient(), parameters().weight);
    const PackedMatrix root_weight = pack_for_backward(to_root, parameters().root_weight);
    if (to_root) set_input_gradient(recycle_input());
    std::array terms{BackwardTerm{.weight = &weight, .weight_gradient = matrix_of(gradients.weight)},
                     BackwardTerm{.in = operand(),
                                  .weight = &root_weight,
                                  .in_gradient = matrix_of(input_gradient()),
                                  .weight_gradient = matrix_of(gradients.root_weight)}};
    if (works_in_blocks()) {
      differentiate_in_blocks(terms, from);
    } else {
      differentiate_whole(terms, from);
    }
  }

  /// Returns whether this rank has messages.
  bool start_backward_transfer() {
    const PreparedStep::Route route = over_.prepared->backward(over_.weighting, input().width);
    transfer_ = std::make_unique<Transfer>(over_.exchange, route, input().width, traits_);
    return !route.direction->is_silent();
  }

  void differentiate_whole(std::span<BackwardTerm, 2> terms, const OutputGradient& from) {
    if (over_.exchange.recomputes) sums_ = aggregate();
    BackwardTerm& main = terms.front();
    main.in = {matrix_of(sums_)};
    if (input_needs_gradient() && start_backward_transfer()) {
      sums_gradient_ = new_matrix(targets(), input().width);
      const BackwardTerm first{.in = main.in, .weight = main.weight, .in_gradient = matrix_of(sums_gradient_)};
      const auto form = [&](RowSet rows) { form_input_gradients(device(), {&first, 1}, from, rows); };
      form(works_in_two_parts() ? RowSet::of(over_.prepared->boundary_targets()) : RowSet{targets()});
      transfer_->send(matrix_of(sums_gradient_));
      if (works_in_two_parts()) form(RowSet::of(over_.prepared->interior_targets()));
    } else if (input_needs_gradient()) {
      sums_gradient_ = sums_;  // one pass does all, in place
      main.in_gradient = matrix_of(sums_gradient_);
    }
    multiply_backward(terms, from, {targets()});
    sums_.reset();
  }

  /// The weights' gradients come first, since the input's may then take the place of the input.
  void differentiate_in_blocks(std::span<BackwardTerm, 2> terms, const OutputGradient& from) {
    with_sums_in_blocks([&](const Operand& sums) {
      std::array of_weights{terms.front(), terms.back()};
      of_weights.front().in = sums;
      of_weights.back().in_gradient = {};
      multiply_backward(of_weights, from, {targets()});
    });
    if (!input_needs_gradient()) return;

    sums_gradient_ = input_gradient().defined() ? new_matrix(targets(), input().width) : recycle_input();
    terms.front().in_gradient = matrix_of(sums_gradient_);
    terms.front().in = {terms.front().in_gradient};
    form_input_gradients(device(), terms, from, {targets()});
    if (start_backward_transfer()) transfer_->send(matrix_of(sums_gradient_));
  }

  void complete() override {
    const std::int64_t rows_from_root = input_gradient().defined() ? targets() : 0;
    if (!input_gradient().defined()) set_input_gradient(new_matrix(input().rows, input().width));
    const Matrix gradient = matrix_of(input_gradient());
    transfer_->gather_local(matrix_of(sums_gradient_), gradient.first(rows_from_root), gradient);
    sums_gradient_.reset();
    transfer_->finish(gradient);
  }

  Propagation over_;
  RowTraits traits_;
  at::Tensor sums_;
  at::Tensor sums_gradient_;
  std::unique_ptr<Transfer> transfer_;
};

/// Multiplies the input if there is a weight, and aggregates the products. Rows that travel are multiplied first and
/// differentiated last, so that all other rows' products overlap the messages.
class MultiplyFirst final : public Operation {
 public:
  MultiplyFirst(Operands operands, const Propagation& propagation)
      : Operation(*propagation.exchange.device, std::move(operands)),
        over_(propagation),
        width_(has_weight() ? parameters().weight.size(0) : input().width),
        traits_(has_weight() ? RowTraits() : traits_of_input(propagation)) {}

 private:
  bool has_weight() const { return parameters().weight.defined(); }

  at::Tensor compute() override {
    Transfer transfer(over_.exchange, over_.prepared->forward(over_.weighting, width_), width_,
                      {.travelled = traits_.travelled, .epilogue = epilogue()});
    const at::Tensor products = has_weight() ? new_matrix(input().rows, width_) : input().values;
    if (has_weight()) {
      const PackedMatrix weight = device().pack(matrix_of(parameters().weight), true);
      const std::array terms{ForwardTerm{operand(), &weight}};
      const auto multiply_rows = [&](RowSet rows) { device().multiply(terms, {}, rows, matrix_of(products)); };
      if (device().takes_row_lists()) {
        transfer.send(matrix_of(products), multiply_rows);
        multiply_rows(RowSet::of(over_.prepared->interior_rows()));
      } else {
        multiply_rows({input().rows});
        transfer.send(matrix_of(products));
      }
    } else {
      transfer.send(matrix_of(products));
    }
    const std::int64_t targets = over_.prepared->step().block.local.rows();  // or bundles
    const bool has_root = parameters().root_weight.defined();
    at::Tensor out =
        has_root ? multiply_both(operand(), {}, {parameters().root_weight}, {}, targets) : new_matrix(targets, width_);
    transfer.gather_local(matrix_of(products), has_root ? matrix_of(out) : Matrix(), matrix_of(out));
    transfer.finish(matrix_of(out));
    if (parameters().bias.defined() || epilogue().makes_zeros()) {
      device().activate(with_bias(epilogue(), parameters().bias), matrix_of(out), matrix_of(out));
    }
    return out;
  }

  void differentiate(const OutputGradient& from, const Parameters& gradients) override {
    at::Tensor storage;
    const ConstMatrix gradient = undo_epilogue(device(), from, storage);
    std::optional<Transfer> transfer;
    if (input_needs_gradient() || gradients.weight.defined()) {
      transfer.emplace(over_.exchange, over_.prepared->backward(over_.weighting, width_), width_, traits_);
      transfer->send(gradient);
    }
    if (input_needs_gradient()) set_input_gradient(recycle_input());
    const Matrix in_gradient = matrix_of(input_gradient());
    const bool has_root = parameters().root_weight.defined();
    if (has_root) {
      const BackwardTerm root{.in = operand(), .weight_gradient = matrix_of(gradients.root_weight)};
      multiply_backward({&root, 1}, {gradient}, {gradient.rows});
    }
    if (!transfer) return;

    const at::Tensor products_gradient = has_weight() ? new_matrix(input().rows, width_) : input_gradient();
    transfer->gather_local(gradient, {}, matrix_of(products_gradient));
    const PackedMatrix weight = pack_for_backward(has_weight() && input_needs_gradient(), parameters().weight);
    const BackwardTerm main{
        .in = operand(), .weight = &weight, .in_gradient = in_gradient, .weight_gradient = matrix_of(gradients.weight)};
    const bool in_two_parts = device().takes_row_lists() && !over_.prepared->boundary_rows().empty();
    if (has_weight() && in_two_parts)
      device().multiply_backward({&main, 1}, {matrix_of(products_gradient)},
                                 RowSet::of(over_.prepared->interior_rows()));
    transfer->finish(matrix_of(products_gradient));
    if (has_weight()) {
      multiply_backward({&main, 1}, {matrix_of(products_gradient)},
                        in_two_parts ? RowSet::of(over_.prepared->boundary_rows()) : RowSet{input().rows});
    }
    if (!has_root || !input_needs_gradient()) return;

    // It comes last, since the gradient may have taken the place of the input.
    const PackedMatrix root_weight = pack_for_backward(true, parameters().root_weight);
    const BackwardTerm root{
        .in = operand(), .weight = &root_weight, .in_gradient = in_gradient, .rows_to_add_to = gradient.rows};
    device().multiply_backward({&root, 1}, {gradient}, {gradient.rows});
  }

  Propagation over_;
  std::int64_t width_;
  RowTraits traits_;
};

}  // namespace

RowTraits traits_of_input(const Propagation& propagation) {
  return {.travelled = propagation.is_rectified ? std::make_shared<TravelledValues>() : nullptr};
}

OperationPtr make_propagation(Operands operands, const Propagation& propagation) {
  const at::Tensor& weight = operands.parameters.weight;
  if (weight.defined() && (propagation.sends_first ||
                           !multiplies_first(weight.size(1), weight.size(0), operands.input.pattern != nullptr))) {
    return c10::make_intrusive<AggregateFirst>(std::move(operands), propagation);
  }
  return make_product_and_propagation(std::move(operands), propagation);
}

OperationPtr make_product_and_propagation(Operands operands, const Propagation& propagation) {
  return c10::make_intrusive<MultiplyFirst>(std::move(operands), propagation);
}

}  // namespace graft
