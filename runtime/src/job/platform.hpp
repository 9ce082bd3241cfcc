#pragma once

#include <memory>
#include <vector>

#include "comm/src/collectives/collectives.hpp"
#include "comm/src/planes/planes.hpp"
#include "core/src/cluster/host.hpp"
#include "core/src/config/config.hpp"
#include "runtime/src/device/device.hpp"
#include "runtime/src/device/device_choice.hpp"
#include "runtime/src/device/process_settings.hpp"

namespace graft {

/// What a rank works with, whatever the plan: its threads, its device and its connections.
class Platform {
 public:
  /// Collective: sets up this process as the configuration asks. Bad input is an AgreedError.
  Platform(Transport& transport, const Config& config);
  /// For ranks that are threads, and for planning alone: the processor, with the process's settings left alone.
  explicit Platform(Transport& transport, std::vector<Host> hosts = {})
      : transport_(&transport), hosts_(std::move(hosts)) {}

  Transport& transport() const { return *transport_; }
  Device& device() const { return gpu_device_ ? *gpu_device_ : cpu_device(); }
  /// Null without `comm.planes`.
  PlaneTransport* planes() const { return planes_.get(); }
  std::span<const Host> hosts() const { return hosts_; }
  /// Whether rows travel from and to the GPU's memory, with no copy on the host.
  bool sends_from_device() const { return sends_from_device_; }
  /// Whether any island of the latest `connect` does.
  bool uses_nccl() const { return uses_nccl_; }
  Compression compression() const { return options_.compress; }
  /// How much of its GPU has been taken since the start; 0 on the processor.
  double device_bytes() const;

  /// Collective: a short check of each GPU's kernels, whose failure is an AgreedError.
  void test_device() const;
  /// Collective: measures the ranks and links.
  Cluster measure() const;
  /// Collective: gives each island the best library that all its ranks have, or the one that `comm.islands` names.
  std::unique_ptr<Collectives> connect(const CollectivePlan& plan);

 private:
  void refuse_unaware_mpi() const;

  Transport* transport_;  // the planes, if there are any
  std::shared_ptr<PlaneTransport> planes_;
  CommOptions options_;
  std::vector<Host> hosts_;
  std::unique_ptr<ComputeSettings> settings_;
  DeviceChoice devices_;
  std::unique_ptr<Device> gpu_device_;
  std::shared_ptr<void> own_stream_;
  double free_device_bytes_ = 0;
  bool uses_nccl_ = false;
  bool sends_from_device_ = false;
};

/// Whether `connect` may give an island of this cluster NCCL.
bool may_use_nccl(const Cluster& cluster, const CommOptions& options);

/// How far the islands of a job with these settings may reach.
IslandReach reach_of(const CommOptions& options);

}  // namespace graft
