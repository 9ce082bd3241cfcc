#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace graft {

/// The value of a launcher's variable, such as SLURM_PROCID; 0 if it is not set.
std::int64_t number_in(const char* variable);

/// What torchrun tells a process that it has started.
struct Torchrun {
  int rank = 0;
  int size = 1;
  int ranks_on_node = 1;
  std::string store_host;
  std::uint16_t store_port = 0;
  bool agent_has_store = false;  // or else rank 0 is to serve it
  bool has_restarted = false;    // after a failure; a change of the nodes does not count
  /// This node's agent keeps it across restarts, and no other job has it. Empty if its logs are turned off.
  std::filesystem::path agents_folder;

  /// None under another launcher, or without one.
  static std::optional<Torchrun> find();
};

/// The rank that torchrun or a launcher with PMIx has given this process; 0 without one.
int launched_rank();

}  // namespace graft
