#include <algorithm>
#include <cmath>
#include <latch>

#include "core/src/cluster/host.hpp"
#include "core/src/util/worker.hpp"
#include "runtime/src/device/gpu/gpu.hpp"
#include "runtime/src/device/gpu/kernels.hpp"

namespace graft {
namespace {

/// Runs the GPU's kernels on the calling thread, and its copies on another. It is for tests, so it does all that a GPU
/// may do to show up a wrong assumption: threads run backwards, and copies are put off until something awaits them.
class EmulatedGpu final : public Gpu {
 public:
  void enter() override {}
  double free_bytes() override { return inspect_host().machine_free_bytes; }

  void run(const gpu::Job& job) override {
    gpu::launch_kernels(job, [](const auto& kernel) {
      for (std::int64_t thread = kernel.threads() - 1; thread >= 0; --thread) kernel(thread);
    });
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    engine_.post([=, this] { put_off_.push_back({static_cast<char*>(to), static_cast<const char*>(from), bytes}); });
  }

  void copies_await_kernels() override {}

  void kernels_await_copies() override {
    const auto copied = std::make_shared<std::latch>(1);
    after_copies([copied] { copied->count_down(); });
    copied->wait();
  }

  void after_copies(std::function<void()> done) override {
    engine_.post([this, callback = std::move(done)] {
      for (const Copy& copy : std::exchange(put_off_, {})) std::copy_n(copy.from, copy.bytes, copy.to);
      callback();
    });
  }

 private:
  struct Copy {
    char* to;
    const char* from;
    std::size_t bytes;
  };

  float* pin(std::size_t count) override {
    const std::scoped_lock lock(pinning_);
    return blocks_.emplace_back(count, NAN).data();
  }

  std::mutex pinning_;
  std::vector<std::vector<float>> blocks_;
  std::vector<Copy> put_off_;  // the engine's
  Worker engine_;
};

}  // namespace

std::unique_ptr<Gpu> make_emulated_gpu() { return std::make_unique<EmulatedGpu>(); }

}  // namespace graft
