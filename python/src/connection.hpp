#pragma once

#include <memory>
#include <string>

#include "comm/src/transport/transport.hpp"

namespace graft::python {

/// Whether a launcher has started this process, or the program has started MPI. If so, MPI is running afterwards.
bool uses_mpi();

/// The ranks of one job. Making and destroying it are collective.
class Connection {
 public:
  Connection();

  Transport& transport() const { return *transport_; }

  /// For an error on this rank. It returns if all other ranks soon have one too, and else ends the job.
  void fail(const std::string& message);

 private:
  struct Failures;

  std::shared_ptr<Failures> failures_;
  std::shared_ptr<Transport> transport_;
};

}  // namespace graft::python
