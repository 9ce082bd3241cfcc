#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/src/config/device_options.hpp"
#include "core/src/config/toggle.hpp"
#include "runtime/src/device/gpu/gpu.hpp"

namespace graft {

/// What a rank has to choose from.
struct DeviceOffer {
  std::string host;
  bool has_cuda = false;  // in its build
  std::vector<GpuInfo> gpus;
};

void fields(auto& archive, MaybeConst<DeviceOffer> auto& self) { archive(self.host, self.has_cuda, self.gpus); }

struct DeviceChoice {
  std::vector<std::optional<GpuInfo>> gpus;  // by rank; none for the processor
  std::vector<int> sharers;                  // by rank: the ranks on its GPU
  std::vector<std::string> warnings;
};

/// Shares out each host's GPUs. `wishes` is the key `device`: one for all ranks, or one for each. A rank that wishes
/// for `cuda` gets the least used GPU; then each `auto` gets a GPU that nobody has, while there is one, since sharing
/// gains nothing. Throws InputError for a wish that cannot be met.
DeviceChoice choose_devices(std::span<const DeviceWish> wishes, std::span<const DeviceOffer> offers);

/// For comm.cuda_aware and MPI's own `answer`, if it gives one. Throws InputError if they contradict each other, and
/// returns a warning if the key cannot be checked.
std::string check_cuda_aware(Toggle wish, std::optional<bool> answer);

}  // namespace graft
