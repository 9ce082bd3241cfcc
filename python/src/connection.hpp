#pragma once

#include <memory>
#include <string>
#include <vector>

#include "comm/src/transport/transport.hpp"

namespace graft::python {

/// Whether MPI's launcher has started this process, or the program has started MPI. If so, MPI is running afterwards.
bool uses_mpi();

/// The ranks of one job. Making and destroying it are collective.
class Connection {
 public:
  /// A rank that is `alone` is the only one of its job, whatever started it.
  explicit Connection(bool alone);

  Transport& transport() const { return *transport_; }

  /// For an error on this rank. It returns if all other ranks soon have one too, and else ends the job.
  void fail(const std::string& message);
  /// Collective: every rank's text. It ends the job with the `complaint` if the others take over `seconds`, unless 0.
  std::vector<std::string> meet(const std::string& text, double seconds, const std::string& complaint) const;

 private:
  struct Failures;

  std::shared_ptr<Failures> failures_;
  std::shared_ptr<Transport> transport_;
};

}  // namespace graft::python
