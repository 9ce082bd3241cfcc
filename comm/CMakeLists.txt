graft_module(comm
  SOURCES all_reduce.cpp control.cpp loopback.cpp mpi_transport.cpp profiler.cpp
  PUBLIC graft::core
  PRIVATE MPI::MPI_CXX Threads::Threads)
