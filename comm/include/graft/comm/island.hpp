#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

/// How a vendor's collective library takes part in Graft's collectives.
namespace graft {

/// How the members of a group find each other, over Graft's own connections. Any thread may use it.
class Rendezvous {
 public:
  virtual ~Rendezvous() = default;

  /// This process's number in the group, from 0.
  virtual int member() const = 0;
  virtual int members() const = 0;
  /// Tells all members, this one too. A value has up to 60,000 bytes.
  virtual void set(const std::string& key, const std::string& value) = 0;
  virtual bool has(const std::string& key) = 0;
  /// Waits until a member has set the key, and throws if none does in time.
  virtual std::string get(const std::string& key) = 0;
  /// Ends the whole job, with this message.
  virtual void fail(const std::string& message) = 0;
};

/// Ranks with a fast library of their own. All members make the same calls in the same order, from one thread. A call
/// only starts the work, and `done` may then run on any thread. The values lie in the host's memory.
class Island {
 public:
  using Done = std::function<void()>;

  virtual ~Island() = default;

  /// Sums onto the member `root`. The others' values may be overwritten.
  virtual void reduce(std::span<float> values, int root, Done done) = 0;
  virtual void broadcast(std::span<float> values, int root, Done done) = 0;
  /// Every member ends with the same bits.
  virtual void all_reduce(std::span<float> values, Done done) = 0;
  /// Sends `out[m]` to each member m, and receives `in[m]` from it.
  virtual void all_to_all(std::vector<std::span<const float>> out, std::vector<std::span<float>> in, Done done) = 0;

  /// Whether `all_reduce` also takes a GPU's memory.
  virtual bool takes_device_memory() const { return false; }
  /// Whether a second Island of the same members may work at the same time, so that sums never wait for broadcasts.
  virtual bool runs_beside_another() const { return false; }
};

/// Called by all members at once; it may block.
using IslandFactory = std::function<std::unique_ptr<Island>(const std::shared_ptr<Rendezvous>&)>;

/// Makes `name` a library that islands can use. "mpi" is always there, and "nccl" in a build for CUDA.
void register_island_library(const std::string& name, IslandFactory factory);

}  // namespace graft
