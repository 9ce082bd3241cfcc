#include "runtime/src/device/process_settings.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/Allocator.h>
#include <c10/core/CPUAllocator.h>
#include <dlfcn.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "core/src/util/buffer.hpp"

namespace graft {
namespace {

class PoolAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = pool_allocate(bytes);
    return {data, data, &pool_release, c10::DeviceType::CPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return &pool_release; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }
};

void warn_of_binding(std::span<const Host> hosts) {
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    if (!bound_to_one_core(hosts, rank)) continue;
    spdlog::warn("rank {} is bound to one core, and {} has {} CPUs; run mpirun with --bind-to none to use them", rank,
                 hosts[rank].name, hosts[rank].machine_cpus);
    return;
  }
}

}  // namespace

void allow_tf32(bool allowed) { at::globalContext().setAllowTF32CuBLAS(allowed); }

void use_memory_pool() {
  static PoolAllocator allocator;
  c10::SetCPUAllocator(&allocator, 1);
}

int choose_threads(std::span<const Host> hosts, int rank, int threads) {
  if (const char* given = secure_getenv("OMP_NUM_THREADS"); threads == 0 && given != nullptr) {
    threads = static_cast<int>(std::strtol(given, nullptr, 10));
  }
  return threads > 0 ? threads : fair_threads(hosts, rank);
}

void prepare_process(std::span<const Host> hosts, int rank, int threads) {
  use_memory_pool();
  at::set_num_threads(choose_threads(hosts, rank, threads));
  // LLVM's and Intel's OpenMP spin for 200 ms after each loop, on cores that the progress thread and other ranks need.
  const auto set_spin_milliseconds = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "kmp_set_blocktime"));
  if (set_spin_milliseconds != nullptr && hosts.size() > 1) set_spin_milliseconds(1);
  if (rank == 0) warn_of_binding(hosts);
}

}  // namespace graft
