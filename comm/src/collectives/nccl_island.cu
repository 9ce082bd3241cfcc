#include "comm/src/collectives/nccl_island.hpp"

#include <cuda_runtime.h>
#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "core/src/util/worker.hpp"

namespace graft {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void check(ncclResult_t status) {
  if (status != ncclSuccess) throw std::runtime_error(ncclGetErrorString(status));
}

/// Each call copies its values, from the host or the GPU, into scratch space, runs NCCL there, and copies them back.
/// A thread of its own does that, since NCCL blocks while it connects.
class NcclIsland final : public Island {
 public:
  explicit NcclIsland(std::shared_ptr<Rendezvous> rendezvous) : rendezvous_(std::move(rendezvous)) {
    ncclUniqueId id{};
    if (rendezvous_->member() == 0) {
      check(ncclGetUniqueId(&id));
      rendezvous_->set("id", std::string(id.internal, sizeof id.internal));
    }
    rendezvous_->get("id").copy(id.internal, sizeof id.internal);
    check(cudaGetDevice(&gpu_));
    cudaMemPool_t pool = nullptr;
    std::uint64_t kept_bytes = UINT64_MAX;  // or every call would map its scratch space anew
    check(cudaDeviceGetDefaultMemPool(&pool, gpu_));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    check(cudaEventCreateWithFlags(&finished_, cudaEventDisableTiming));
    check(ncclCommInitRank(&members_, rendezvous_->members(), id, rendezvous_->member()));
  }

  ~NcclIsland() override {
    worker_.post([this] {
      ncclCommAbort(members_);
      cudaEventDestroy(finished_);
      cudaStreamDestroy(stream_);
    });
  }

  void reduce(std::span<float> values, int root, Done done) override {
    in_place(values, std::move(done), [=, this](float* at) {
      return ncclReduce(at, at, values.size(), ncclFloat, ncclSum, root, members_, stream_);
    });
  }

  void broadcast(std::span<float> values, int root, Done done) override {
    in_place(values, std::move(done),
             [=, this](float* at) { return ncclBroadcast(at, at, values.size(), ncclFloat, root, members_, stream_); });
  }

  void all_reduce(std::span<float> values, Done done) override {
    in_place(values, std::move(done), [=, this](float* at) {
      return ncclAllReduce(at, at, values.size(), ncclFloat, ncclSum, members_, stream_);
    });
  }

  void all_to_all(std::vector<std::span<const float>> out, std::vector<std::span<float>> in, Done done) override {
    run(std::move(done), [=, this] {
      std::vector<float*> sent;
      std::vector<float*> received;
      for (const auto& values : out) sent.push_back(upload(values));
      for (const auto& values : in) received.push_back(scratch(values.size()));
      check(ncclGroupStart());
      for (int peer = 0; peer < rendezvous_->members(); ++peer) {
        if (!out[peer].empty()) check(ncclSend(sent[peer], out[peer].size(), ncclFloat, peer, members_, stream_));
        if (!in[peer].empty()) check(ncclRecv(received[peer], in[peer].size(), ncclFloat, peer, members_, stream_));
      }
      check(ncclGroupEnd());
      for (int peer = 0; peer < rendezvous_->members(); ++peer) {
        download(received[peer], in[peer]);
        check(cudaFreeAsync(sent[peer], stream_));
      }
    });
  }

  bool takes_device_memory() const override { return true; }

 private:
  /// After a network error NCCL's kernel never ends, and only asking tells of that.
  void wait_for_stream() {
    constexpr std::chrono::microseconds kLongestSleep(500);
    check(cudaEventRecord(finished_, stream_));
    const auto start = std::chrono::steady_clock::now();
    for (cudaError_t status = cudaEventQuery(finished_); status != cudaSuccess; status = cudaEventQuery(finished_)) {
      if (status != cudaErrorNotReady) check(status);
      ncclResult_t failure = ncclSuccess;
      check(ncclCommGetAsyncError(members_, &failure));
      check(failure);
      const auto waited =
          std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
      std::this_thread::sleep_for(std::min(waited / 8, kLongestSleep));
    }
  }

  float* scratch(std::size_t count) {
    void* data = nullptr;
    check(cudaMallocAsync(&data, (count + 1) * sizeof(float), stream_));
    return static_cast<float*>(data);
  }

  float* upload(std::span<const float> values) {
    float* copy = scratch(values.size());
    check(cudaMemcpyAsync(copy, values.data(), values.size_bytes(), cudaMemcpyDefault, stream_));
    return copy;
  }

  void download(float* copy, std::span<float> values) {
    wait_for_stream();  // A copy into the host's memory would wait for it inside CUDA.
    check(cudaMemcpyAsync(values.data(), copy, values.size_bytes(), cudaMemcpyDefault, stream_));
    check(cudaFreeAsync(copy, stream_));
  }

  void in_place(std::span<float> values, Done done, std::function<ncclResult_t(float*)> call) {
    run(std::move(done), [=, this] {
      float* copy = upload(values);
      check(call(copy));
      download(copy, values);
    });
  }

  void run(Done done, std::function<void()> enqueue) {
    worker_.post([=, this] {
      try {
        check(cudaSetDevice(gpu_));
        enqueue();
        wait_for_stream();
        done();
      } catch (const std::exception& error) {
        rendezvous_->fail(std::string("NCCL failed (") + error.what() + "); set comm.islands=mpi");
      }
    });
  }

  std::shared_ptr<Rendezvous> rendezvous_;
  int gpu_ = 0;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t finished_ = nullptr;
  ncclComm_t members_ = nullptr;
  Worker worker_;
};

}  // namespace

std::map<std::string, IslandFactory> built_in_libraries() {
  return {
      {"nccl", [](const std::shared_ptr<Rendezvous>& rendezvous) { return std::make_unique<NcclIsland>(rendezvous); }}};
}

}  // namespace graft
