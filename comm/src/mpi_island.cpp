#include <graft/core/ids.hpp>

#include "mpi_requests.hpp"

namespace graft {
namespace {

class MpiIsland final : public Island {
 public:
  MpiIsland(Requests& requests, std::span<const int> ranks) : requests_(&requests) {
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    check_mpi(MPI_Comm_group(MPI_COMM_WORLD, &world));
    check_mpi(MPI_Group_incl(world, count_of(ranks), ranks.data(), &group));
    // Open MPI sends messages under this tag, which no receive of the transport may match.
    check_mpi(MPI_Comm_create_group(MPI_COMM_WORLD, group, Transport::kLastTag, &members_));
    check_mpi(MPI_Comm_set_errhandler(members_, MPI_ERRORS_RETURN));
    check_mpi(MPI_Comm_rank(members_, &member_));
    MPI_Group_free(&group);
    MPI_Group_free(&world);
  }
  MpiIsland(const MpiIsland&) = delete;
  MpiIsland& operator=(const MpiIsland&) = delete;
  ~MpiIsland() override { MPI_Comm_free(&members_); }

  void reduce(std::span<float> values, int root, Done done) override {
    const bool is_root = root == member_;
    start(std::move(done), MPI_Ireduce, is_root ? MPI_IN_PLACE : values.data(), is_root ? values.data() : nullptr,
          count_of(values), MPI_FLOAT, MPI_SUM, root);
  }

  void broadcast(std::span<float> values, int root, Done done) override {
    start(std::move(done), MPI_Ibcast, values.data(), count_of(values), MPI_FLOAT, root);
  }

  void all_reduce(std::span<float> values, Done done) override {
    start(std::move(done), MPI_Iallreduce, MPI_IN_PLACE, values.data(), count_of(values), MPI_FLOAT, MPI_SUM);
  }

  /// As messages, since MPI's own takes one array and offsets of 32 bits.
  void all_to_all(std::vector<std::span<const float>> out, std::vector<std::span<float>> in, Done done) override {
    const Done one_done = [left = std::make_shared<std::size_t>(2 * out.size()), all_done = std::move(done)] {
      if (--*left == 0) all_done();
    };
    for (int peer = 0; peer < count_of(out); ++peer) {
      start(one_done, MPI_Irecv, in[peer].data(), count_of(in[peer]), MPI_FLOAT, peer, 0);
      start(one_done, MPI_Isend, out[peer].data(), count_of(out[peer]), MPI_FLOAT, peer, 0);
    }
  }

 private:
  void start(Done done, const auto& function, auto... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(function(arguments..., members_, &request));
    requests_->adopt(request, std::move(done));
  }

  Requests* requests_;
  MPI_Comm members_ = MPI_COMM_NULL;
  int member_ = 0;
};

}  // namespace

std::unique_ptr<Island> make_mpi_island(Requests& requests, std::span<const int> ranks) {
  return std::make_unique<MpiIsland>(requests, ranks);
}

}  // namespace graft
