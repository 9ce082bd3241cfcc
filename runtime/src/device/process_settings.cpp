#include "runtime/src/device/process_settings.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <dlfcn.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "comm/src/failure/process_role.hpp"
#include "comm/src/transport/torchrun.hpp"
#include "core/src/util/buffer.hpp"
#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

int& pooling_scopes() {
  static thread_local int scopes = 0;
  return scopes;
}

/// It is never put back, since oneDNN frees its memory through whichever allocator there is at that time.
class LendingAllocator final : public c10::Allocator {
 public:
  static LendingAllocator& instance() {
    static auto* const made = new LendingAllocator;
    return *made;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    return (pooling_scopes() > 0 && bytes >= kSmallestPooled ? pool_allocator() : *former_).allocate(bytes);
  }
  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* data) {
      if (!release_if_pooled(data)) instance().former_->raw_deallocate(data);
    };
  }
  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }

 private:
  c10::Allocator* former_ = c10::GetCPUAllocator();
};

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

/// What was set for a backend's products themselves. LibTorch tells only what holds for them, which they may inherit
/// from the backend's setting or the general one, so those two are cleared while it is asked.
at::Float32Precision own_matmul_precision(at::Float32Backend backend) {
  at::Context& context = at::globalContext();
  const auto clear = [&](at::Float32Backend level) {
    const at::Float32Precision former = context.float32Precision(level, at::Float32Op::ALL);
    context.setFloat32Precision(level, at::Float32Op::ALL, at::Float32Precision::NONE);
    return former;
  };
  const at::Float32Precision general = clear(at::Float32Backend::GENERIC);
  const at::Float32Precision of_backend = clear(backend);
  const at::Float32Precision own = context.float32Precision(backend, at::Float32Op::MATMUL);
  context.setFloat32Precision(backend, at::Float32Op::ALL, of_backend);
  context.setFloat32Precision(at::Float32Backend::GENERIC, at::Float32Op::ALL, general);
  return own;
}

void set_matmul_precisions(at::Float32Precision on_gpu, at::Float32Precision on_cpu) {
  at::globalContext().setFloat32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL, on_gpu);
  at::globalContext().setFloat32Precision(at::Float32Backend::MKLDNN, at::Float32Op::MATMUL, on_cpu);
}

/// Leaves the backends' products exact, since LibTorch answers only while none is less exact than this switch allows.
const char* take_older_switch() {
  set_matmul_precisions(at::Float32Precision::IEEE, at::Float32Precision::IEEE);
  const at::Float32MatmulPrecision precision = at::globalContext().float32MatmulPrecision();
  if (precision == at::Float32MatmulPrecision::HIGHEST) return "highest";
  return precision == at::Float32MatmulPrecision::HIGH ? "high" : "medium";
}

}  // namespace

/// LibTorch has an older switch for the precision of all products, and a newer one for each backend, and throws when it
/// is asked while they disagree. So a job sets both, and puts both back. Products on the processor stay exact.
class ComputeSettings::MatmulPrecision {
 public:
  explicit MatmulPrecision(bool tf32) {
    at::globalContext().setFloat32MatmulPrecision(tf32 ? "high" : "highest");
    set_matmul_precisions(tf32 ? at::Float32Precision::TF32 : at::Float32Precision::IEEE, at::Float32Precision::IEEE);
  }
  MatmulPrecision(const MatmulPrecision&) = delete;
  MatmulPrecision& operator=(const MatmulPrecision&) = delete;

  ~MatmulPrecision() {
    at::globalContext().setFloat32MatmulPrecision(former_older_switch_);
    set_matmul_precisions(former_on_gpu_, former_on_cpu_);
  }

 private:
  at::Float32Precision former_on_gpu_ = own_matmul_precision(at::Float32Backend::CUDA);
  at::Float32Precision former_on_cpu_ = own_matmul_precision(at::Float32Backend::MKLDNN);
  const char* former_older_switch_ = take_older_switch();  // last, as it overwrites the other two
};

void use_memory_pool() {
  if (owns_process()) c10::SetCPUAllocator(&pool_allocator(), 1);
}

void lend_memory_pool() { c10::SetCPUAllocator(&LendingAllocator::instance()); }

PooledTensors::PooledTensors() { ++pooling_scopes(); }
PooledTensors::~PooledTensors() { --pooling_scopes(); }

int choose_threads(std::span<const Host> hosts, int rank, int threads) {
  if (const char* given = secure_getenv("OMP_NUM_THREADS"); threads == 0 && given != nullptr) {
    threads = static_cast<int>(std::strtol(given, nullptr, 10));
    // torchrun sets it to 1 by itself wherever ranks share a node.
    if (threads == 1 && Torchrun::find().value_or(Torchrun()).ranks_on_node > 1) threads = 0;
  }
  return threads > 0 ? threads : fair_threads(hosts, rank);
}

ComputeSettings::ComputeSettings(std::span<const Host> hosts, int rank, int threads, bool tf32)
    : former_threads_(at::get_num_threads()),
      former_spin_milliseconds_(spin_milliseconds()),
      precision_(std::make_unique<MatmulPrecision>(tf32)) {
  at::set_num_threads(choose_threads(hosts, rank, threads));
  if (hosts.size() > 1) set_spin_milliseconds(1);
  if (rank == 0) warn_of_binding(hosts);
}

ComputeSettings::~ComputeSettings() {
  at::set_num_threads(former_threads_);
  set_spin_milliseconds(former_spin_milliseconds_);
}

}  // namespace graft
