#include "runtime/src/device/gpu/emulated/emulated_gpu.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "core/src/cluster/host.hpp"
#include "runtime/src/device/gpu/emulated/job_arrays.hpp"
#include "runtime/src/device/gpu/kernels.hpp"

namespace graft::emulated {
namespace {

constexpr std::chrono::microseconds kCallbackDelay(500);
/// Where a synchronisation is left out, one GPU is so late that its peers' rows come first even on a busy machine.
constexpr std::chrono::microseconds kLongDelay(20'000);
constexpr std::array kHurried{Queue::kUploads, Queue::kKernels, Queue::kDownloads};
constexpr std::byte kPoison{0xff};  // NaN as a float, and -1 as an index

struct Opened {
  std::mutex mutex;
  std::map<int, EmulatedGpu> gpus;
};

Opened& opened() {
  static auto* const all = new Opened;  // never destroyed: tensors may be released after any static of ours
  return *all;
}

}  // namespace

EmulatedGpu::EmulatedGpu(int index) : index_(index) {
  if (const char* site = secure_getenv("GRAFT_EMULATE_WITHOUT")) left_out_ = site;
}

void EmulatedGpu::enter() { current_index() = index_; }

double EmulatedGpu::free_bytes() { return inspect_host().machine_free_bytes; }

void EmulatedGpu::add(Queue queue, std::function<void()> task) {
  queues_.add(queue, std::move(task));
  if (queue == kHurried.at(index_ % kHurried.size())) finish(queue);
}

void EmulatedGpu::run(const gpu::Job& job) {
  add(Queue::kKernels, [resolved = resolve_arrays(job, memory_)] {
    gpu::launch_kernels(resolved, [](const auto& kernel) {
      for (std::int64_t thread = kernel.threads() - 1; thread >= 0; --thread) kernel(thread);
    });
  });
}

void EmulatedGpu::upload(void* to, const void* from, std::size_t bytes) {
  require_pinned(from, bytes);
  add(Queue::kUploads, [=, values = memory_.resolve(to, bytes, "an upload")] {
    std::copy_n(static_cast<const std::byte*>(from), bytes, values);
  });
}

void EmulatedGpu::download(void* to, const void* from, std::size_t bytes) {
  require_pinned(to, bytes);
  add(Queue::kDownloads, [=, values = memory_.resolve(from, bytes, "a download")] {
    std::copy_n(values, bytes, static_cast<std::byte*>(to));
  });
}

std::span<std::byte> EmulatedGpu::for_library(std::span<std::byte> memory) {
  return {memory_.resolve(memory.data(), memory.size(), "a library"), memory.size()};
}

void EmulatedGpu::poison(const void* address) {
  queues_.add(Queue::kKernels, [block = memory_.block_at(address)] { std::ranges::fill(block, kPoison); });
}

void* EmulatedGpu::allocate(std::size_t bytes) {
  void* address = memory_.allocate(bytes);
  poison(address);
  return address;
}

void EmulatedGpu::release(void* address) {
  poison(address);
  memory_.release(address);
}

void EmulatedGpu::order(Queue later, Queue earlier) {
  queues_.add(later, [this, mark = queues_.mark(earlier)] { queues_.run_to(mark); });
}

void EmulatedGpu::call_back(Queue queue, std::function<void()> done) {
  const auto due = std::chrono::steady_clock::now() + (index_ == 0 && !left_out_.empty() ? kLongDelay : kCallbackDelay);
  callbacks_.at(static_cast<std::size_t>(queue))
      .post([=, this, mark = queues_.mark(queue), callback = std::move(done)] {
        std::this_thread::sleep_until(due);
        queues_.run_to(mark);
        callback();
      });
}

bool EmulatedGpu::leaves_out(const Site& site) const {
  return !left_out_.empty() && (site.file_name() + (":" + std::to_string(site.line()))).ends_with(left_out_);
}

float* EmulatedGpu::pin(std::size_t count) {
  std::vector<float> block(count, NAN);
  float* data = block.data();
  const std::scoped_lock lock(pinning_);
  pinned_[data] = std::move(block);
  return data;
}

void EmulatedGpu::note_unused(std::span<float> pinned) { std::ranges::fill(pinned, NAN); }

void EmulatedGpu::require_pinned(const void* address, std::size_t bytes) {
  const std::scoped_lock lock(pinning_);
  const auto next = pinned_.upper_bound(address);
  const auto* end = static_cast<const std::byte*>(address) + bytes;
  if (next != pinned_.begin() && end <= std::to_address(std::as_bytes(std::span(std::prev(next)->second)).end()))
    return;
  throw std::logic_error("the host's side of a copy does not lie within pinned memory");
}

EmulatedGpu& open_gpu(int index) {
  const std::scoped_lock lock(opened().mutex);
  return opened().gpus.try_emplace(index, index).first->second;
}

EmulatedGpu* gpu_with(const void* address) {
  const std::scoped_lock lock(opened().mutex);
  for (auto& [index, gpu] : opened().gpus) {
    if (gpu.memory().contains(address)) return &gpu;
  }
  return nullptr;
}

int& current_index() {
  thread_local int index = 0;
  return index;
}

}  // namespace graft::emulated
