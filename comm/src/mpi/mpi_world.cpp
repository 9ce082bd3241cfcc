#include "comm/src/mpi/mpi_world.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "comm/src/failure/deadline.hpp"
#include "comm/src/mpi/mpi_launch.hpp"
#include "comm/src/mpi/mpi_life.hpp"
#include "comm/src/mpi/mpi_requests.hpp"

namespace graft {
namespace {

void start_mpi() {
  keep_local_job_off_networks();
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided));
  if (provided < MPI_THREAD_FUNNELED) throw std::runtime_error("this MPI lacks MPI_THREAD_FUNNELED, which Graft needs");
}

/// A duplicate, so that Graft's tags never meet the program's.
MPI_Comm borrow_mpi() {
  int provided = 0;
  MPI_Query_thread(&provided);
  if (provided < MPI_THREAD_SERIALIZED)
    throw std::runtime_error(
        "Graft calls MPI from a thread of its own; start MPI with MPI_Init_thread and MPI_THREAD_MULTIPLE");
  MPI_Comm duplicate = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &duplicate));
  return duplicate;
}

std::vector<std::string> gather_host_names(MPI_Comm communicator) {
  using Name = std::array<char, 80>;
  Name own{};
  gethostname(own.data(), own.size() - 1);

  int size = 0;
  check_mpi(MPI_Comm_size(communicator, &size));
  std::vector<Name> names(size);
  check_mpi(MPI_Allgather(own.data(), sizeof own, MPI_BYTE, names.data(), sizeof own, MPI_BYTE, communicator));

  std::vector<std::string> hosts(size);
  std::ranges::transform(names, hosts.begin(), [](const Name& name) { return name.data(); });
  return hosts;
}

}  // namespace

MpiWorld::MpiWorld(double timeout_seconds) {
  const bool has_started = has_mpi_started();
  if (has_mpi_ended())
    throw std::runtime_error(
        "MPI has ended in this process; to run job after job, call MPI_Init_thread before the first");

  // A program's ranks may reach a job at any time, so waiting for them has no deadline.
  if (has_started) communicator_ = borrow_mpi();

  constexpr double kLeastStartSeconds = 20;
  const Deadline deadline(std::max(kLeastStartSeconds, timeout_seconds), "the start");
  if (!has_started) start_mpi();
  check_mpi(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
  hosts_ = gather_host_names(communicator_);
}

MpiWorld::~MpiWorld() {
  if (is_borrowed()) {
    MPI_Comm_free(&communicator_);
  } else {
    MPI_Finalize();
  }
}

}  // namespace graft
