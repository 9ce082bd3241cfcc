graft_module(comm
  SOURCES
    collectives/chunk_pass.cpp collectives/collectives.cpp
    failure/crash_reporter.cpp failure/deadline.cpp failure/failure_detector.cpp failure/process_role.cpp
    failure/stop_signals.cpp
    mpi/mpi_island.cpp mpi/mpi_launch.cpp mpi/mpi_life.cpp mpi/mpi_requests.cpp mpi/mpi_wire.cpp mpi/mpi_world.cpp
    planes/chosen_network.cpp planes/frame_wire.cpp planes/nics.cpp planes/peer_lanes.cpp
    planes/plane_connections.cpp planes/planes.cpp
    probe/probe_flow.cpp probe/prober.cpp probe/profiler.cpp
    process/communicator.cpp process/process.cpp progress/wire_transport.cpp
    transport/control.cpp transport/loopback.cpp transport/message_island.cpp
    transport/rendezvous.cpp transport/torchrun.cpp
  HEADERS communicator.hpp island.hpp
  PUBLIC graft::core
  PRIVATE MPI::MPI_CXX Threads::Threads)
graft_cuda_source(graft_comm collectives/nccl_island.cu OTHERWISE collectives/no_nccl.cpp LIBRARIES NCCL::NCCL)
