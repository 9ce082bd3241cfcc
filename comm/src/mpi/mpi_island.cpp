#include <algorithm>

#include "comm/src/mpi/mpi_requests.hpp"
#include "comm/src/transport/countdown.hpp"
#include "comm/src/transport/parts.hpp"
#include "core/src/graph/ids.hpp"
#include "core/src/util/buffer.hpp"

namespace graft {
namespace {

constexpr std::size_t kLeastPieceValues = 2048;
constexpr std::size_t kPieceValues = 15'000;  // under the eager limit of Open MPI over TCP
constexpr std::size_t kMostRings = 16;

class MpiIsland final : public Island {
 public:
  MpiIsland(Requests& requests, std::span<const int> ranks) : requests_(&requests) {
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    check_mpi(MPI_Comm_group(requests.communicator(), &world));
    check_mpi(MPI_Group_incl(world, count_of(ranks), ranks.data(), &group));
    // Open MPI sends messages under this tag, which no receive of the transport may match.
    check_mpi(MPI_Comm_create_group(requests.communicator(), group, Transport::kLastTag, &members_));
    check_mpi(MPI_Comm_set_errhandler(members_, MPI_ERRORS_RETURN));
    check_mpi(MPI_Comm_rank(members_, &member_));
    size_ = count_of(ranks);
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

  /// Open MPI's non-blocking all-reduce sends a large buffer up and down a tree, and takes three times as long as a
  /// ring.
  void all_reduce(std::span<float> values, Done done) override {
    if (values.size() < kLeastPieceValues * size_)
      return start(std::move(done), MPI_Iallreduce, MPI_IN_PLACE, values.data(), count_of(values), MPI_FLOAT, MPI_SUM);
    const std::size_t rings = std::min(kMostRings, 1 + (values.size() / size_ / kPieceValues));
    const Done one_done = after_calls(rings, std::move(done));
    for (std::size_t ring = 0; ring < rings; ++ring) {
      last_tag_ = 1 + (last_tag_ % Transport::kLastTag);
      turn(std::make_shared<Ring>(Ring{part_of(values, ring, rings), last_tag_, one_done}));
    }
  }

  /// As messages, since MPI's own takes one array and offsets of 32 bits.
  void all_to_all(std::vector<std::span<const float>> out, std::vector<std::span<float>> in, Done done) override {
    const Done one_done = after_calls(2 * out.size(), std::move(done));
    for (int peer = 0; peer < count_of(out); ++peer) {
      start(one_done, MPI_Irecv, in[peer].data(), count_of(in[peer]), MPI_FLOAT, peer, 0);
      start(one_done, MPI_Isend, out[peer].data(), count_of(out[peer]), MPI_FLOAT, peer, 0);
    }
  }

  bool runs_beside_another() const override { return true; }

 private:
  /// Sums its values slice by slice. Each piece of a slice goes round once to be summed, and once to be copied.
  struct Ring {
    std::span<float> rest;
    int tag = 0;
    Done done;
    int step = 0;
    Buffer<float> inbox = make_buffer<float>(std::min(rest.size(), kPieceValues));
  };

  void turn(const std::shared_ptr<Ring>& ring) {
    if (ring->rest.empty()) return ring->done();
    const std::span<float> slice = ring->rest.first(std::min(ring->rest.size(), kPieceValues * size_));
    const auto piece = [&](int behind) { return part_of(slice, (member_ + (2 * size_) - behind) % size_, size_); };
    const std::span<float> out = piece(ring->step);
    const std::span<float> in = piece(ring->step + 1);
    const bool sums = ring->step < size_ - 1;
    const Done one_done = after_calls(2, [=, this] {
      if (sums) std::ranges::transform(in, std::span(ring->inbox.get(), in.size()), in.begin(), std::plus());
      ring->step = (ring->step + 1) % (2 * (size_ - 1));
      if (ring->step == 0) ring->rest = ring->rest.subspan(slice.size());
      turn(ring);
    });
    start(one_done, MPI_Irecv, sums ? ring->inbox.get() : in.data(), count_of(in), MPI_FLOAT,
          (member_ + size_ - 1) % size_, ring->tag);
    start(one_done, MPI_Isend, out.data(), count_of(out), MPI_FLOAT, (member_ + 1) % size_, ring->tag);
  }

  void start(Done done, const auto& function, auto... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(function(arguments..., members_, &request));
    requests_->adopt(request, std::move(done));
  }

  Requests* requests_;
  MPI_Comm members_ = MPI_COMM_NULL;
  int member_ = 0;
  int size_ = 0;
  int last_tag_ = 0;  // of the rings; all-to-all has 0
};

}  // namespace

std::unique_ptr<Island> make_mpi_island(Requests& requests, std::span<const int> ranks) {
  return std::make_unique<MpiIsland>(requests, ranks);
}

}  // namespace graft
