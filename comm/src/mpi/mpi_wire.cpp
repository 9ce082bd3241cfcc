#include "comm/src/mpi/mpi_wire.hpp"

#include <mpi.h>

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <vector>

#include "comm/src/mpi/mpi_requests.hpp"
#include "comm/src/mpi/mpi_world.hpp"
#include "comm/src/progress/wire_transport.hpp"
#include "comm/src/transport/control.hpp"

namespace graft {
namespace {

/// MPI moves messages only inside its calls, and spins in those that wait, so this makes none that wait.
class MpiWire final : public Wire {
 public:
  explicit MpiWire(double timeout_seconds) : world_(timeout_seconds), notices_sent_(world_.hosts().size()) {
    requests_.use(world_.communicator());
    check_mpi(MPI_Comm_rank(world_.communicator(), &rank_));
  }

  Rank rank() const override { return Rank{rank_}; }
  const std::vector<std::string>& hosts() const override { return world_.hosts(); }
  MPI_Comm communicator() const { return world_.communicator(); }

  void send(Rank peer, int tag, std::span<const std::byte> bytes, Transport::Callback done) override {
    if (tag == Transport::kNoticeTag) ++notices_sent_[peer];
    requests_.add({peer, tag, true}, {bytes.data(), nullptr, count_of(bytes), std::move(done)});
  }

  void receive(Rank peer, int tag, std::span<std::byte> bytes, Transport::Callback done) override {
    if (tag == Transport::kNoticeTag) {
      done = [this, came = std::move(done)] {
        ++notices_received_;
        came();
      };
    }
    requests_.add({peer == kAnyPeer ? MPI_ANY_SOURCE : static_cast<int>(peer), tag, false},
                  {nullptr, bytes.data(), count_of(bytes), std::move(done)});
  }

  bool poll(const std::function<void(int)>& heard) override { return requests_.poll(heard); }
  bool is_busy() const override { return requests_.busy(); }

  void close() override {
    if (world_.is_borrowed()) drain_notices();
    requests_.give_up_notices();
  }

  std::unique_ptr<Island> make_island(std::span<const int> ranks) override { return make_mpi_island(requests_, ranks); }

  std::optional<bool> takes_device_memory() const override {
#ifdef MPIX_CUDA_AWARE_SUPPORT
    return MPIX_Query_cuda_support() == 1;
#else
    return {};
#endif
  }

 private:
  /// A heartbeat that nobody has received would otherwise turn up in the process's next job.
  void drain_notices() {
    int expected = 0;
    check_mpi(MPI_Reduce_scatter_block(notices_sent_.data(), &expected, 1, MPI_INT, MPI_SUM, communicator()));
    while (notices_received_ < expected || requests_.is_sending()) requests_.poll([](int) {});
  }

  Requests requests_;  // it holds the notices that are still being sent when MPI ends
  MpiWorld world_;
  int rank_ = 0;
  std::vector<int> notices_sent_;  // by peer
  int notices_received_ = 0;
};

}  // namespace

std::unique_ptr<Transport> connect_mpi(double timeout_seconds) {
  return make_wire_transport([=] { return std::make_unique<MpiWire>(timeout_seconds); }, timeout_seconds);
}

void flat_mpi_all_reduce(Transport& transport, std::span<float> values) {
  if (transport.size() == 1) return;  // a process that is alone has no MPI
  on_progress_thread(transport, [&] {
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), count_of(values), MPI_FLOAT, MPI_SUM,
                            dynamic_cast<MpiWire&>(wire_of(transport)).communicator()));
  });
}

std::string mpi_version() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.substr(0, text.find_first_of(std::string_view(",\n\0", 3)));
}

}  // namespace graft
