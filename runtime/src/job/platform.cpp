#include "runtime/src/job/platform.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "comm/src/probe/profiler.hpp"
#include "comm/src/transport/control.hpp"
#include "runtime/src/device/gpu/rates.hpp"
#include "runtime/src/device/gpu/self_test.hpp"

namespace graft {

Platform::Platform(Transport& transport, const Config& config)
    : transport_(&transport), options_(config.comm), hosts_(gather_hosts(transport)) {
  const int rank = transport.rank();
  use_memory_pool();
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
  const std::optional<GpuInfo>& gpu = devices_.gpus[rank];
  if (!gpu) return;
  gpu_device_ = make_gpu_device(*gpu);
  free_device_bytes_ = gpu_device_->gpu()->free_bytes();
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
  // NCCL refuses two ranks on one GPU.
  const auto has_own_gpu = [&](int rank) {
    const std::optional<GpuInfo>& gpu = devices_.gpus[rank];
    return gpu && !gpu->emulated && devices_.sharers[rank] == 1;
  };

  const bool nccl = gpu_device_ && island >= 0 && std::ranges::all_of(plan.islands[island], has_own_gpu);
  const std::string library =
      options_.islands != IslandChoice::automatic ? name_of(options_.islands) : (nccl ? "nccl" : "mpi");
  // An MPI that waits for the device while NCCL's kernels wait for a peer can deadlock.
  const bool is_safe = transport_->takes_device_memory() && (library != "nccl" || plan.islands[island].size() == 1);
  sends_from_device_ = gpu_device_ && !planes_ &&
                       (options_.cuda_aware == Toggle::automatic ? is_safe : options_.cuda_aware == Toggle::on);
  return std::make_unique<Collectives>(*transport_, plan, library);
}

IslandReach reach_of(const CommOptions& options) {
  if (options.islands == IslandChoice::none) return IslandReach::rank;
  return options.planes.empty() ? IslandReach::any : IslandReach::host;  // a native library has no failover
}

}  // namespace graft
