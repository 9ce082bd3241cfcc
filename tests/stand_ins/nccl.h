#pragma once

#include <cuda_runtime.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#include "core/src/io/files.hpp"

/// As much of NCCL as its adapter calls. The members exchange files in the working folder. Where NCCL would hang or mix
/// up values, because the members' calls differ or two of them share a GPU, this throws. A file called
/// nccl-is-cut-off stands for a network error.
// NOLINTBEGIN(readability-identifier-naming, *-owning-memory, *-avoid-c-arrays): these are NCCL's names and handles
inline namespace stand_in {

enum ncclResult_t : std::uint8_t { ncclSuccess, ncclRemoteError };
enum NcclChoice : std::uint8_t { ncclFloat, ncclSum };

struct ncclUniqueId {
  char internal[128];
};

class Members {
 public:
  Members(std::filesystem::path folder, int own, int size) : folder_(std::move(folder)), own_(own), size_(size) {
    const std::string gpu = std::to_string(graft::emulated::current_index());
    for (int peer = 0; peer < size_; ++peer) send(peer, "connect", gpu);
    for (int peer = 0; peer < size_; ++peer) {
      if (receive(peer, "connect") == gpu && peer != own_) throw std::runtime_error("two members have one GPU");
    }
  }

  void send(int peer, const std::string& call, const std::string& bytes) {
    graft::write_file(path(own_, peer, sent_[peer]++), call + "\n" + bytes);
  }

  std::string receive(int peer, const std::string& call) {
    const std::filesystem::path file = path(peer, own_, received_[peer]++);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!std::filesystem::exists(file)) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("no peer has joined " + call);
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    const std::string content = graft::read_file(file);
    if (!content.starts_with(call + "\n")) throw std::runtime_error("a peer makes another call than " + call);
    return content.substr(call.size() + 1);
  }

  /// Sums the values of the members that `gives`, onto each.
  void combine(const std::string& name, const float* from, float* to, std::size_t count, const auto& gives) {
    if (std::filesystem::exists("nccl-is-cut-off")) {
      are_streams_stuck() = true;
      return;
    }
    const std::string call = name + " of " + std::to_string(count);
    for (int peer = 0; peer < size_; ++peer) send(peer, call, bytes_of(from, count));
    float* result = values(to, count);
    std::fill_n(result, count, 0.0F);
    for (int peer = 0; peer < size_; ++peer) {
      const std::string part = receive(peer, call);
      if (gives(peer))
        std::transform(result, result + count, reinterpret_cast<const float*>(part.data()), result, std::plus());
    }
  }

  static float* values(const float* address, std::size_t count) {
    return reinterpret_cast<float*>(pool().resolve(address, count * sizeof(float), "NCCL"));
  }
  static std::string bytes_of(const float* address, std::size_t count) {
    return count == 0 ? "" : std::string(reinterpret_cast<const char*>(values(address, count)), count * sizeof(float));
  }

 private:
  std::filesystem::path path(int from, int to, int number) const {
    return folder_ / (std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(number));
  }

  std::filesystem::path folder_;
  int own_;
  int size_;
  std::map<int, int> sent_;
  std::map<int, int> received_;
};
using ncclComm_t = Members*;

inline const char* ncclGetErrorString(ncclResult_t /*status*/) { return "a network error"; }
inline ncclResult_t ncclCommGetAsyncError(ncclComm_t /*members*/, ncclResult_t* failure) {
  *failure = are_streams_stuck() ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}
inline ncclResult_t ncclGroupStart() { return ncclSuccess; }
inline ncclResult_t ncclGroupEnd() { return ncclSuccess; }

inline ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int made = 0;
  const std::string folder = "nccl-" + std::to_string(getpid()) + "-" + std::to_string(made++);
  std::filesystem::create_directory(folder);
  folder.copy(std::data(id->internal), sizeof id->internal - 1);
  return ncclSuccess;
}
inline ncclResult_t ncclCommInitRank(ncclComm_t* members, int size, const ncclUniqueId& id, int own) {
  *members = new Members(std::data(id.internal), own, size);
  return ncclSuccess;
}
inline ncclResult_t ncclCommAbort(ncclComm_t members) {
  delete members;
  return ncclSuccess;
}

inline ncclResult_t ncclAllReduce(const float* from, float* to, std::size_t count, NcclChoice /*type*/,
                                  NcclChoice /*operation*/, ncclComm_t members, cudaStream_t stream) {
  stream->emplace_back([=] { members->combine("all-reduce", from, to, count, [](int) { return true; }); });
  return ncclSuccess;
}
inline ncclResult_t ncclReduce(const float* from, float* to, std::size_t count, NcclChoice /*type*/,
                               NcclChoice /*operation*/, int root, ncclComm_t members, cudaStream_t stream) {
  stream->emplace_back(
      [=] { members->combine("reduce onto " + std::to_string(root), from, to, count, [](int) { return true; }); });
  return ncclSuccess;
}
inline ncclResult_t ncclBroadcast(const float* from, float* to, std::size_t count, NcclChoice /*type*/, int root,
                                  ncclComm_t members, cudaStream_t stream) {
  stream->emplace_back([=] {
    members->combine("broadcast from " + std::to_string(root), from, to, count, [=](int peer) { return peer == root; });
  });
  return ncclSuccess;
}

inline ncclResult_t ncclSend(const float* from, std::size_t count, NcclChoice /*type*/, int peer, ncclComm_t members,
                             cudaStream_t stream) {
  stream->emplace_back(
      [=] { members->send(peer, "send of " + std::to_string(count), Members::bytes_of(from, count)); });
  return ncclSuccess;
}
inline ncclResult_t ncclRecv(float* to, std::size_t count, NcclChoice /*type*/, int peer, ncclComm_t members,
                             cudaStream_t stream) {
  stream->emplace_back([=] {
    const std::string bytes = members->receive(peer, "send of " + std::to_string(count));
    bytes.copy(reinterpret_cast<char*>(Members::values(to, count)), bytes.size());
  });
  return ncclSuccess;
}

}  // namespace stand_in
// NOLINTEND(readability-identifier-naming, *-owning-memory, *-avoid-c-arrays)
