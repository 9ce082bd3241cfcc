#include "runtime/src/device/device_choice.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>

#include <graft/core/error.hpp>

namespace graft {
namespace {

std::string why_no_gpu(const DeviceOffer& offer, int rank) {
  const std::string who = fmt::format("rank {} on {}", rank, offer.host);
  if (!offer.gpus.empty())
    return fmt::format("{} cannot drive its {}: {}", who, offer.gpus.front().name, offer.gpus.front().fault);
  return who + (offer.has_cuda ? " sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES there"
                               : " runs a build without CUDA. Start the one of ./dev build cuda there");
}

}  // namespace

DeviceChoice choose_devices(std::span<const DeviceWish> wishes, std::span<const DeviceOffer> offers) {
  if (wishes.size() != 1 && wishes.size() != offers.size()) {
    throw InputError(fmt::format("device has {} entries and the job has {} ranks; give one for all, or one for each",
                                 wishes.size(), offers.size()));
  }
  DeviceChoice choice{std::vector<std::optional<GpuInfo>>(offers.size())};
  std::map<std::pair<std::string, std::string>, int> users;  // by host and GPU
  for (const DeviceWish wish : {DeviceWish::cuda, DeviceWish::automatic}) {
    for (int rank = 0; rank < count_of(offers); ++rank) {
      if (wishes[rank % wishes.size()] != wish) continue;
      const DeviceOffer& offer = offers[rank];
      const auto users_of = [&](const GpuInfo& gpu) -> int& { return users[{offer.host, gpu.id}]; };
      const auto best = std::ranges::min_element(
          offer.gpus, {}, [&](const GpuInfo& gpu) { return std::pair(!gpu.fault.empty(), users_of(gpu)); });
      if (best != offer.gpus.end() && best->fault.empty()) {
        if (wish == DeviceWish::automatic && users_of(*best) > 0) continue;
        ++users_of(*best);
        choice.gpus[rank] = *best;
      } else if (wish == DeviceWish::cuda) {
        throw InputError(why_no_gpu(offer, rank) + ", or set its device to cpu or auto");
      } else if (!offer.gpus.empty()) {
        choice.warnings.push_back(why_no_gpu(offer, rank) + "; it computes on its processor meanwhile");
      }
    }
  }

  for (std::size_t rank = 0; const std::optional<GpuInfo>& gpu : choice.gpus) {
    choice.sharers.push_back(gpu ? users[{offers[rank].host, gpu->id}] : 0);
    ++rank;
  }
  return choice;
}

std::string check_cuda_aware(Toggle wish, std::optional<bool> answer) {
  if (wish != Toggle::on || answer.value_or(false)) return "";
  if (!answer)
    return "comm.cuda_aware=true, and this MPI cannot be asked whether it is; if the job crashes, set it to false";
  throw InputError(
      "comm.cuda_aware=true, and MPI says that it does not take a GPU's memory; set the key to auto, or use a "
      "CUDA-aware MPI (conda-forge's Open MPI is one with OMPI_MCA_opal_cuda_support=true)");
}

}  // namespace graft
