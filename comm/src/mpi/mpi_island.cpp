#include <algorithm>

#include "comm/src/mpi/mpi_requests.hpp"
#include "comm/src/transport/message_island.hpp"
#include "core/src/graph/ids.hpp"

namespace graft {
namespace {

int place_among(std::span<const int> ranks, MPI_Comm all) {
  int rank = 0;
  check_mpi(MPI_Comm_rank(all, &rank));
  return static_cast<int>(std::ranges::find(ranks, rank) - ranks.begin());
}

/// It leaves two collectives to plain messages. Open MPI's non-blocking all-reduce sends a large buffer up and down a
/// tree, in three times as long as a ring takes. Its all-to-all takes one array, and offsets of 32 bits.
class MpiIsland final : public MessageIsland {
 public:
  MpiIsland(Requests& requests, std::span<const int> ranks)
      : MessageIsland(place_among(ranks, requests.communicator()), count_of(ranks)), requests_(&requests) {
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    check_mpi(MPI_Comm_group(requests.communicator(), &world));
    check_mpi(MPI_Group_incl(world, count_of(ranks), ranks.data(), &group));
    // Open MPI sends messages under this tag, which no receive of the transport may match.
    check_mpi(MPI_Comm_create_group(requests.communicator(), group, Transport::kLastTag, &members_));
    check_mpi(MPI_Comm_set_errhandler(members_, MPI_ERRORS_RETURN));
    MPI_Group_free(&group);
    MPI_Group_free(&world);
  }

  MpiIsland(const MpiIsland&) = delete;
  MpiIsland& operator=(const MpiIsland&) = delete;
  ~MpiIsland() override { MPI_Comm_free(&members_); }

  void reduce(std::span<float> values, int root, Done done) override {
    const bool is_root = root == member();
    start(std::move(done), MPI_Ireduce, is_root ? MPI_IN_PLACE : values.data(), is_root ? values.data() : nullptr,
          count_of(values), MPI_FLOAT, MPI_SUM, root);
  }

  void broadcast(std::span<float> values, int root, Done done) override {
    start(std::move(done), MPI_Ibcast, values.data(), count_of(values), MPI_FLOAT, root);
  }

 private:
  void all_reduce_few(std::span<float> values, Done done) override {
    start(std::move(done), MPI_Iallreduce, MPI_IN_PLACE, values.data(), count_of(values), MPI_FLOAT, MPI_SUM);
  }

  void send(int member, int tag, std::span<const float> values, Done done) override {
    start(std::move(done), MPI_Isend, values.data(), count_of(values), MPI_FLOAT, member, tag);
  }

  void receive(int member, int tag, std::span<float> values, Done done) override {
    start(std::move(done), MPI_Irecv, values.data(), count_of(values), MPI_FLOAT, member, tag);
  }

  void start(Done done, const auto& function, auto... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(function(arguments..., members_, &request));
    requests_->adopt(request, std::move(done));
  }

  Requests* requests_;
  MPI_Comm members_ = MPI_COMM_NULL;
};

}  // namespace

std::unique_ptr<Island> make_mpi_island(Requests& requests, std::span<const int> ranks) {
  return std::make_unique<MpiIsland>(requests, ranks);
}

}  // namespace graft
