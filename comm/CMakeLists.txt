graft_module(comm
  SOURCES
    chunk_pass.cpp collectives.cpp communicator.cpp control.cpp last_will.cpp loopback.cpp mpi_island.cpp
    mpi_requests.cpp mpi_transport.cpp nics.cpp peer_lanes.cpp planes.cpp probe_flow.cpp prober.cpp process.cpp
    profiler.cpp
    rendezvous.cpp stop_signals.cpp switchboard.cpp watch.cpp
  HEADERS communicator.hpp island.hpp
  PUBLIC graft::core
  PRIVATE MPI::MPI_CXX Threads::Threads)
graft_cuda_source(graft_comm nccl_island.cu OTHERWISE no_nccl.cpp LIBRARIES NCCL::NCCL)
