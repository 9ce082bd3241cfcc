#pragma once

#include <functional>
#include <memory>

namespace graft {

/// A callback that calls `done` when it has itself been called `count` times, all on one thread.
inline std::function<void()> after_calls(std::size_t count, std::function<void()> done) {
  return [left = std::make_shared<std::size_t>(count), all_done = std::move(done)] {
    if (--*left == 0) all_done();
  };
}

}  // namespace graft
