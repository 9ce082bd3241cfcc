#pragma once

#include <memory>
#include <string>

#include "comm/src/transport/loopback.hpp"

namespace graft::python {

/// Whether a launcher has started this process, or the program has started MPI. If so, MPI is running afterwards. A
/// process that is alone does without, since MPI would leave it unable to start an mpirun of its own.
bool uses_mpi();

/// The ranks of one job. Making and destroying it are collective.
class Connection {
 public:
  Connection();

  Transport& transport() const { return mpi_ ? *mpi_ : (*alone_)[0]; }

  /// For an error on this rank. It returns if all other ranks soon have one too, and else ends the job.
  void fail(const std::string& message);

 private:
  struct Failures;

  std::shared_ptr<Failures> failures_;
  std::unique_ptr<Loopback> alone_;
  std::unique_ptr<Transport> mpi_;
};

}  // namespace graft::python
