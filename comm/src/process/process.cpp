#include "comm/src/process/process.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "comm/src/failure/crash_reporter.hpp"
#include "comm/src/failure/process_role.hpp"
#include "comm/src/mpi/mpi_launch.hpp"
#include "comm/src/mpi/mpi_life.hpp"
#include "comm/src/mpi/mpi_wire.hpp"
#include "comm/src/planes/chosen_network.hpp"
#include "comm/src/progress/wire_transport.hpp"
#include "comm/src/transport/control.hpp"
#include "comm/src/transport/loopback.hpp"
#include "core/src/graph/ids.hpp"

namespace graft {
namespace {

WireForTorchrun& wire_for_torchrun() {
  static WireForTorchrun registered;
  return registered;
}

int status_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInputStatus : kFailureStatus;
}

/// Without PMIx, each of srun's tasks takes itself for a whole job, and all would write into one folder. The ranks of
/// an mpirun inside an allocation see the step of its daemons, which is not theirs.
void check_slurm_step(const Transport& transport) {
  const std::int64_t tasks = number_in("SLURM_STEP_NUM_TASKS");
  if (tasks <= transport.size() || number_in("OMPI_COMM_WORLD_SIZE") > 0 || Torchrun::find()) return;
  const std::string message = fmt::format(
      "srun started {} tasks, and MPI has joined only {} of them; use srun --mpi=pmix if srun --mpi=list has PMIx, or "
      "else mpirun inside the allocation",
      tasks, transport.size());
  throw AgreedError(number_in("SLURM_PROCID") == 0 ? message : "", kBadInputStatus);
}

void prepare_to_start_mpi() {
  if (secure_getenv("PMIX_RANK") != nullptr) start_crash_reporter();
  // Open MPI aborts a rank whose peer's socket closes. The delay lets the launcher name the peer instead.
  setenv("OMPI_MCA_opal_abort_delay", "3", 0);  // NOLINT(concurrency-mt-unsafe): Graft has started no thread yet
}

}  // namespace

void take_over_process() {
  set_owns_process(!has_mpi_started());
  if (!owns_process()) return;
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("graft", std::make_shared<spdlog::sinks::stderr_sink_mt>()));
  spdlog::set_pattern("%n: %l: %v");
}

void register_wire_for_torchrun(WireForTorchrun connect) { wire_for_torchrun() = std::move(connect); }

std::shared_ptr<Transport> connect_ranks(double timeout_seconds) {
  if (const std::optional<Torchrun> launch = Torchrun::find()) {
    if (launch->size == 1) return connect_alone();
    if (!wire_for_torchrun()) throw ContractError("torchrun needs Gloo; link graft::gloo, and call register_gloo");
    return make_wire_transport([&] { return wire_for_torchrun()(*launch); }, timeout_seconds);
  }
  if (!has_launcher() && !has_mpi_started()) return connect_alone();
  keep_nccl_to_networks_of_mpi();
  return connect_mpi(timeout_seconds);
}

std::shared_ptr<Transport> connect_alone() {
  const auto alone = std::make_shared<Loopback>(1);
  return {alone, &(*alone)[0]};
}

void check_launch(const Transport& transport) {
  if (transport.size() > kMaxRanks) {
    throw AgreedError(fmt::format("the job has {} ranks and Graft takes {}; use fewer, with more threads each",
                                  transport.size(), kMaxRanks),
                      kBadInputStatus);
  }
  check_slurm_step(transport);
}

int run_reported(const std::function<void()>& work, const Explain& explain) {
  take_over_process();
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    spdlog::error("{}", explain(error));
    return status_of(error);
  }
}

int run_job(double timeout_seconds, const std::function<void(Transport&)>& work, const Explain& explain) {
  int status = 0;
  const auto connect_and_work = [&] {
    if (owns_process() && has_launcher()) prepare_to_start_mpi();
    const auto transport = connect_ranks(timeout_seconds);
    try {
      check_launch(*transport);
      work(*transport);
    } catch (const AgreedError& error) {
      if (transport->rank() == 0 && *error.what() != '\0') spdlog::error("{}", error.what());
      status = error.status();
    } catch (const std::exception& error) {
      if (transport->size() == 1) throw;  // nobody waits for it, so it can leave in order
      transport->abort(status_of(error), fmt::format("rank {}: {}", transport->rank(), explain(error)));
    }
  };
  const int failure = run_reported(connect_and_work, explain);
  return std::max(status, failure);
}

}  // namespace graft
