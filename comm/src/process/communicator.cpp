#include <graft/comm/communicator.hpp>

#include "comm/src/collectives/collectives.hpp"
#include "comm/src/planes/planes.hpp"
#include "comm/src/probe/profiler.hpp"
#include "comm/src/process/process.hpp"
#include "comm/src/transport/control.hpp"

namespace graft {

struct Communicator::State {
  Transport* transport;
  Collectives collectives;
};

namespace {

Request request_of(Collectives::Pending pending) {
  return Request([done = std::move(pending)] { done->wait(); });
}

void communicate(Transport& base, const CommunicatorOptions& options, const std::function<void(Communicator&)>& work) {
  constexpr double kTypicalBytes = 16e6;
  const std::vector<Host> hosts = gather_hosts(base);
  const auto planes =
      options.planes.empty() ? nullptr : connect_planes(base, options.planes, names_of(hosts), options.timeout_seconds);
  Transport& transport = planes ? *planes : base;
  const CollectivePlan plan = agree_on_collectives(
      transport, options.cluster, [&] { return measure_cluster(transport, hosts); }, kTypicalBytes,
      planes ? IslandReach::host : IslandReach::any);
  const std::string library = options.library ? options.library(plan.islands[plan.island_of(transport.rank())]) : "mpi";
  Communicator::State state{&transport, {transport, plan, library}};
  Communicator communicator(state);
  transport.set_phase("its work");
  work(communicator);
}

}  // namespace

int Communicator::rank() const { return state_->transport->rank(); }
int Communicator::size() const { return state_->transport->size(); }
std::vector<std::vector<int>> Communicator::islands() const { return state_->collectives.plan().islands; }

Request Communicator::all_reduce(std::span<float> values) { return request_of(state_->collectives.all_reduce(values)); }

Request Communicator::reduce_scatter(std::span<float> values, std::span<const std::int64_t> counts) {
  return request_of(state_->collectives.reduce_scatter(values, counts));
}

Request Communicator::all_gather(std::span<float> values, std::span<const std::int64_t> counts) {
  return request_of(state_->collectives.all_gather(values, counts));
}

Request Communicator::broadcast(std::span<float> values, int root) {
  return request_of(state_->collectives.broadcast(values, root));
}

Request Communicator::all_to_all(std::span<const float> out, std::span<const std::int64_t> out_counts,
                                 std::span<float> in, std::span<const std::int64_t> in_counts) {
  return request_of(state_->collectives.all_to_all(out, out_counts, in, in_counts));
}

int run_communicator(const CommunicatorOptions& options, const std::function<void(Communicator&)>& work) {
  return run_job(options.timeout_seconds, [&](Transport& transport) { communicate(transport, options, work); });
}

}  // namespace graft
