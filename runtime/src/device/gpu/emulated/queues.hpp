#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

#include "runtime/src/device/gpu/gpu.hpp"

namespace graft::emulated {

/// A GPU's queues, in which nothing runs until something needs it. Any thread may use them, and runs what it needs.
class Queues {
 public:
  /// Stands for all that is in a queue so far.
  struct Mark {
    Queue queue;
    std::int64_t tasks;
  };

  void add(Queue queue, std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    line(queue).tasks.push_back(std::move(task));
  }

  Mark mark(Queue queue) {
    const std::scoped_lock lock(mutex_);
    return {queue, line(queue).started + std::ssize(line(queue).tasks)};
  }

  void run_to(Mark mark) {
    const std::scoped_lock lock(mutex_);
    for (Line& own = line(mark.queue); own.started < mark.tasks;) {
      const std::function<void()> task = std::move(own.tasks.front());
      own.tasks.pop_front();
      ++own.started;
      task();
    }
  }

 private:
  struct Line {
    std::deque<std::function<void()>> tasks;
    std::int64_t started = 0;
  };

  Line& line(Queue queue) { return lines_.at(static_cast<std::size_t>(queue)); }

  std::recursive_mutex mutex_;  // a task may await another queue
  std::array<Line, kQueues.size()> lines_;
};

}  // namespace graft::emulated
