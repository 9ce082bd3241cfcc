/* A wheel loads this where no MPI is installed. build_wheel.py gives all other names of MPI to `refuse`. */
#include <stdio.h>
#include <stdlib.h>

int MPI_Initialized(int* has_started) { return *has_started = 0; }
int MPI_Finalized(int* has_ended) { return *has_ended = 0; }

int MPI_Get_library_version(char* text, int* length) {
  *length = sprintf(text, "no MPI");
  return 0;
}

void refuse(void) {
  fputs("graft: error: a job under mpirun or srun needs Open MPI 5; pip install 'graft-gnn[mpi]' and use its mpirun, "
        "or start the job with torchrun\n",
        stderr);
  exit(2);
}
