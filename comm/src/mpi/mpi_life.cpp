#include "comm/src/mpi/mpi_life.hpp"

#include <mpi.h>

#include <cstdlib>

#include "comm/src/mpi/mpi_launch.hpp"
#include "comm/src/mpi/mpi_requests.hpp"

namespace graft {

bool has_mpi_started() {
  int has_started = 0;
  MPI_Initialized(&has_started);
  return has_started != 0;
}

bool has_mpi_ended() {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  return has_ended != 0;
}

void start_mpi_until_exit() {
  if (has_mpi_started()) return;
  keep_local_job_off_networks();
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided));
  const auto end = [](int status, void* /*argument*/) {
    if (status == 0 && !has_mpi_ended()) MPI_Finalize();
  };
  on_exit(end, nullptr);
}

int world_rank() {
  int rank = 0;
  check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  return rank;
}

int world_size() {
  int size = 0;
  check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &size));
  return size;
}

std::string compiled_mpi_version() {
#ifdef OMPI_MAJOR_VERSION
  return "Open MPI v" + std::to_string(OMPI_MAJOR_VERSION) + ".";
#else
  return "";
#endif
}

}  // namespace graft
