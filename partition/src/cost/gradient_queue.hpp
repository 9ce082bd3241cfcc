#pragma once

#include <cstdint>
#include <vector>

namespace graft {

/// The steps' all-reduces, which take their turns on the slowest link from the last step to the first. The first
/// step's gradients thus come last, and the next forward pass needs them first. Where they would have to queue, a part
/// of the others is *deferred* behind them: as much as can travel until that pass reaches the step that reads it.
/// Where the link would idle while a gradient is formed, that gradient is *streamed*, at the price of some more work.
class GradientQueue {
 public:
  struct Sum {
    double bytes = 0;
    double deferrable_bytes = 0;
    double ready = 0;            // when backward has it
    double busy_seconds = 0;     // of the busiest link
    double delay_seconds = 0;    // from its last byte's leaving to the result
    double forward_seconds = 0;  // of computing, before the step starts
    double forming_seconds = 0;  // of computing the gradient, just before it is ready
  };

  struct Outcome {
    double done = 0;                           // when all that is not deferred has been summed
    std::vector<std::int64_t> deferred_bytes;  // by step; empty if there are none
    std::vector<int> streamed_steps;
  };

  /// In the order of backward.
  void add(const Sum& sum) { sums_.insert(sums_.begin(), sum); }
  /// When the link will have sent all that has been added.
  double free_at() const { return play({.deferred_bytes = std::vector<std::int64_t>(sums_.size())}).link_free; }
  /// `computed` is when backward ends.
  Outcome settle(double computed) const;

 private:
  struct Times {
    double link_free = 0;
    double extra_work = 0;  // of streaming
  };

  Times play(const Outcome& choice) const;

  std::vector<Sum> sums_;  // by step
};

}  // namespace graft
