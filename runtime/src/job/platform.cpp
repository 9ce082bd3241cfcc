#include "runtime/src/job/platform.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "comm/src/probe/profiler.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/util/phase_progress.hpp"
#include "runtime/src/device/gpu/rates.hpp"
#include "runtime/src/device/gpu/self_test.hpp"

namespace graft {

Platform::Platform(Transport& transport, const Config& config)
    : transport_(&transport), options_(config.comm), hosts_(gather_hosts(transport)) {
  const int rank = transport.rank();
  use_memory_pool();
  PhaseProgress::set_silent(rank != 0);
  settings_ = std::make_unique<ComputeSettings>(hosts_, rank, static_cast<int>(config.threads), config.tf32);
  if (!config.comm.planes.empty()) {
    planes_ = connect_planes(transport, config.comm.planes, names_of(hosts_), config.comm.timeout_seconds);
    transport_ = planes_.get();
  }

  const bool wants_gpu = config.device[rank % config.device.size()] != DeviceWish::cpu;
  const std::vector<DeviceOffer> offers = all_gather(
      transport,
      DeviceOffer{hosts_[rank].name, !cuda_version().empty(), wants_gpu ? list_gpus() : std::vector<GpuInfo>()});
  agree(transport, [&] { devices_ = choose_devices(config.device, offers); });
  if (rank == 0 && !devices_.warnings.empty()) spdlog::warn("{}", devices_.warnings.front());
  agree(transport, [&] { refuse_unaware_mpi(); });
  const std::optional<GpuInfo>& gpu = devices_.gpus[rank];
  if (!gpu) return;
  gpu_device_ = make_gpu_device(*gpu);
  own_stream_ = use_own_stream(*gpu_device_);
  free_device_bytes_ = gpu_device_->gpu()->free_bytes();
}

/// An MPI that is not CUDA-aware would crash on a GPU's memory. An emulated GPU has a stand-in for one that is.
void Platform::refuse_unaware_mpi() const {
  const std::optional<GpuInfo>& gpu = devices_.gpus[transport_->rank()];
  if (!gpu || gpu->emulated || planes_ || transport_->size() == 1) return;
  if (const std::string warning = check_cuda_aware(options_.cuda_aware, transport_->takes_device_memory());
      !warning.empty())
    spdlog::warn("rank {}: {}", transport_->rank(), warning);
}

double Platform::device_bytes() const {
  return gpu_device_ ? std::max(0.0, free_device_bytes_ - gpu_device_->gpu()->free_bytes()) : 0;
}

void Platform::test_device() const {
  const std::vector<std::string> faults = gpu_device_ ? test_kernels(*gpu_device_, false) : std::vector<std::string>();
  for (int rank = 0; const std::vector<std::string>& found : all_gather(*transport_, faults)) {
    if (!found.empty()) {
      throw AgreedError(fmt::format("the GPU of rank {} on {} fails its check: {}; run graft doctor, or set device=cpu",
                                    rank, hosts_[rank].name, found.front()),
                        kFailureStatus);
    }
    ++rank;
  }
}

Cluster Platform::measure() const {
  transport_->set_phase("the measuring of the cluster");
  const DeviceProbe probe_gpu = [&](double seconds, const std::function<void()>& start_together) {
    // What is left is for the libraries' work space, and for gaps between blocks.
    constexpr double kUsable = 0.9;
    RankSpec rank = measure_gpu(*gpu_device_, seconds, start_together);
    rank.memory_bytes = (kUsable * free_device_bytes_ / devices_.sharers[transport_->rank()]) + kProcessBytes;
    return rank;
  };

  Cluster cluster = measure_cluster(*transport_, hosts_, gpu_device_ ? probe_gpu : DeviceProbe());
  if (planes_) cluster.planes = measure_planes(*planes_, hosts_);
  // Rounded as in its file, so that the file gives the same plan again.
  Cluster rounded = parse_cluster(to_yaml(cluster), "the measured cluster");
  rounded.check_error = cluster.check_error;
  return rounded;
}

std::unique_ptr<Collectives> Platform::connect(const CollectivePlan& plan) {
  const int island = plan.island_of(transport_->rank());
  // NCCL refuses two ranks on one GPU. Emulated ones have it only where a test has registered a stand-in.
  const bool is_emulated = device().is_emulated();
  const std::string nccl_name = is_emulated ? "emulated nccl" : "nccl";
  const auto has_own_gpu = [&](int rank) {
    const std::optional<GpuInfo>& gpu = devices_.gpus[rank];
    return gpu && gpu->emulated == is_emulated && devices_.sharers[rank] == 1;
  };

  const bool nccl = gpu_device_ && island >= 0 && has_island_library(nccl_name) &&
                    std::ranges::all_of(plan.islands[island], has_own_gpu);
  const std::string library =
      options_.islands != IslandChoice::automatic ? name_of(options_.islands) : (nccl ? nccl_name : "mpi");
  const bool has_nccl_peers = library == nccl_name && plan.islands[island].size() > 1;
  uses_nccl_ = std::ranges::max(all_gather(*transport_, has_nccl_peers ? 1 : 0)) == 1;

  // An MPI that waits for the device while NCCL's kernels wait for a peer can deadlock.
  const bool is_safe = transport_->takes_device_memory().value_or(false) && !has_nccl_peers;
  sends_from_device_ = gpu_device_ && !planes_ &&
                       (options_.cuda_aware == Toggle::automatic ? is_safe : options_.cuda_aware == Toggle::on);
  return std::make_unique<Collectives>(*transport_, plan, library);
}

bool may_use_nccl(const Cluster& cluster, const CommOptions& options) {
  if (options.islands != IslandChoice::automatic) return false;
  std::map<std::string, int> gpus;  // by host
  return std::ranges::any_of(
      cluster.ranks, [&](const RankSpec& rank) { return rank.device == DeviceKind::cuda && ++gpus[rank.host] > 1; });
}

IslandReach reach_of(const CommOptions& options) {
  if (options.islands == IslandChoice::none) return IslandReach::rank;
  return options.planes.empty() ? IslandReach::any : IslandReach::host;  // a native library has no failover
}

}  // namespace graft
