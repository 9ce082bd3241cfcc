#include "comm/src/process/process.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "core/src/graph/ids.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

int status_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInputStatus : kFailureStatus;
}

std::int64_t number_in(const char* variable) {
  const char* text = secure_getenv(variable);
  return text == nullptr ? 0 : parse_integer(text).value_or(0);
}

/// Without PMIx, each of srun's tasks takes itself for a whole job, and all would write into one folder. The ranks of
/// an mpirun inside an allocation see the step of its daemons, which is not theirs.
void check_slurm_step(const Transport& transport) {
  const std::int64_t tasks = number_in("SLURM_STEP_NUM_TASKS");
  if (tasks <= transport.size() || number_in("OMPI_COMM_WORLD_SIZE") > 0) return;
  const std::string message = fmt::format(
      "srun started {} tasks, and MPI has joined only {} of them; use srun --mpi=pmix if srun --mpi=list has PMIx, or "
      "else mpirun inside the allocation",
      tasks, transport.size());
  throw AgreedError(number_in("SLURM_PROCID") == 0 ? message : "", kBadInputStatus);
}

}  // namespace

int run_reported(const std::function<void()>& work, const Explain& explain) {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("graft", std::make_shared<spdlog::sinks::stderr_sink_mt>()));
  spdlog::set_pattern("%n: %l: %v");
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
    const auto transport = connect_mpi(timeout_seconds);
    try {
      if (transport->size() > kMaxRanks) {
        throw AgreedError(fmt::format("the job has {} ranks and Graft takes {}; use fewer, with more threads each",
                                      transport->size(), kMaxRanks),
                          kBadInputStatus);
      }
      check_slurm_step(*transport);
      work(*transport);
    } catch (const AgreedError& error) {
      if (transport->rank() == 0 && *error.what() != '\0') spdlog::error("{}", error.what());
      status = error.status();
    } catch (const std::exception& error) {
      transport->abort(status_of(error), fmt::format("rank {}: {}", transport->rank(), explain(error)));
    }
  };
  const int failure = run_reported(connect_and_work, explain);
  return std::max(status, failure);
}

}  // namespace graft
