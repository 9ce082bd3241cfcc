#include "runtime/src/device/process_settings.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <dlfcn.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "comm/src/failure/process_role.hpp"
#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

void warn_of_binding(std::span<const Host> hosts) {
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    if (!bound_to_one_core(hosts, rank)) continue;
    spdlog::warn("rank {} is bound to one core, and {} has {} CPUs; run mpirun with --bind-to none to use them", rank,
                 hosts[rank].name, hosts[rank].machine_cpus);
    return;
  }
}

/// LLVM's and Intel's OpenMP spin for 200 ms after each loop, on cores that the progress thread and other ranks need.
/// GNU's has neither of these functions.
int spin_milliseconds() {
  const auto get = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "kmp_get_blocktime"));
  return get == nullptr ? 0 : get();
}

void set_spin_milliseconds(int milliseconds) {
  if (const auto set = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "kmp_set_blocktime"))) set(milliseconds);
}

}  // namespace

void use_memory_pool() {
  if (owns_process()) c10::SetCPUAllocator(&pool_allocator(), 1);
}

int choose_threads(std::span<const Host> hosts, int rank, int threads) {
  if (const char* given = secure_getenv("OMP_NUM_THREADS"); threads == 0 && given != nullptr) {
    threads = static_cast<int>(std::strtol(given, nullptr, 10));
  }
  return threads > 0 ? threads : fair_threads(hosts, rank);
}

ComputeSettings::ComputeSettings(std::span<const Host> hosts, int rank, int threads, bool tf32)
    : former_threads_(at::get_num_threads()),
      former_spin_milliseconds_(spin_milliseconds()),
      former_tf32_(at::globalContext().allowTF32CuBLAS()) {
  at::set_num_threads(choose_threads(hosts, rank, threads));
  if (hosts.size() > 1) set_spin_milliseconds(1);
  if (tf32 != former_tf32_) at::globalContext().setAllowTF32CuBLAS(tf32);
  if (rank == 0) warn_of_binding(hosts);
}

ComputeSettings::~ComputeSettings() {
  at::set_num_threads(former_threads_);
  set_spin_milliseconds(former_spin_milliseconds_);
  if (at::globalContext().allowTF32CuBLAS() != former_tf32_) at::globalContext().setAllowTF32CuBLAS(former_tf32_);
}

}  // namespace graft
