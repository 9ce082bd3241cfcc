#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <gtest/gtest.h>

#include "runtime/src/model/tracing/tensor_uses.hpp"

namespace graft::test {
namespace {

TEST(TensorUses, AWeightThatIsReadInAnyOtherWayHasNoFirstStep) {
  using Read = std::function<void(const at::Tensor& weight, const at::Tensor& view)>;
  const auto first_step_after = [](const Read& read) {
    const at::Tensor weight = at::ones({2, 2});
    const at::Tensor view = weight.t();
    TensorUses uses;
    uses.note_weight(weight, 3);
    read(weight, view);
    uses.note_weight(weight, 2);
    return uses.first_step(weight);
  };
  EXPECT_EQ(first_step_after([](const auto&, const auto&) { at::ones({2}).sum(); }), 2);
  for (const Read& read : std::vector<Read>{[](const auto& weight, const auto&) { weight.mul(2); },
                                            [](const auto& weight, const auto&) { weight.detach(); },
                                            [](const auto& weight, const auto&) { at::cat({weight, weight}); },
                                            [](const auto&, const auto& view) { view.sum(); }})
    EXPECT_EQ(first_step_after(read), std::nullopt);
}

}  // namespace
}  // namespace graft::test
