#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace graft {

/// A thread that runs tasks in order. When it is destroyed, it first runs what has been posted, and what that posts.
class Worker {
 public:
  void post(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    has_task_.notify_one();
  }

 private:
  void run(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); has_task_.wait(lock, stop, [&] { return !tasks_.empty(); }); lock.lock()) {
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_task_;
  std::deque<std::function<void()>> tasks_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace graft
