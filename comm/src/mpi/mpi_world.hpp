#pragma once

#include <mpi.h>

#include <string>
#include <vector>

namespace graft {

/// All ranks of a job, in an MPI that either this or the program has started. It belongs to the thread that makes it,
/// and making and destroying it are collective.
class MpiWorld {
 public:
  explicit MpiWorld(double timeout_seconds);
  MpiWorld(const MpiWorld&) = delete;
  MpiWorld& operator=(const MpiWorld&) = delete;
  ~MpiWorld();

  MPI_Comm communicator() const { return communicator_; }
  /// Whether MPI goes on after this.
  bool is_borrowed() const { return communicator_ != MPI_COMM_WORLD; }
  /// By rank.
  const std::vector<std::string>& hosts() const { return hosts_; }

 private:
  MPI_Comm communicator_ = MPI_COMM_WORLD;
  std::vector<std::string> hosts_;
};

}  // namespace graft
