#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/src/cluster/collective_plan.hpp"
#include "core/src/io/paged_memory.hpp"
#include "partition/src/plan/shard.hpp"

namespace graft {

/// The linear members of the public Reduce. An edge counts source_scale[s] * target_scale[t], with both from the
/// degrees, and under the last four also with its weight in the dataset.
enum class Weighting : std::uint8_t { sum, mean, symmetric, weighted_sum, weighted_mean, normalized };

constexpr bool uses_weights(Weighting weighting) { return weighting >= Weighting::symmetric; }

constexpr SelfLoops loops_of(Weighting weighting) {
  return weighting == Weighting::symmetric ? SelfLoops::add : SelfLoops::keep;
}

/// Empty for all ones.
std::vector<float> source_scales(Weighting weighting, const Degrees& degrees);
std::vector<float> target_scales(Weighting weighting, const Degrees& degrees);

/// One direction of a step's linear map, from rows h that this rank has to a result:
///
///     outgoing = seed * h + relay * incoming
///     result   = local * h + finish * incoming
struct Direction {
  const Csr* seed;
  const Csr* relay;
  const Csr* local;
  const Csr* finish;
  std::vector<Stage> stages;

  bool is_backward = false;

  bool packs_rows() const;
  bool is_silent() const { return seed->rows() == 0 && incoming_rows() == 0; }
  Index incoming_rows() const;
};

/// A Direction's messages, cut into chunks for rows of one width.
struct ChunkLayout {
  struct Chunk {
    Message rows;
    int stage = 0;
    int follows = -1;  // the chunk before it in its message
  };
  /// Outgoing chunks that are formed together, and the rows of h that they are the first to read.
  struct Batch {
    int first = 0;
    int last = 0;
    std::vector<Index> new_rows;
    std::vector<Message> runs;  // its chunks, with neighbours joined
  };

  ChunkLayout(const Direction& direction, std::int64_t width, std::int64_t chunk_bytes);

  std::vector<Chunk> outgoing;  // in the order of sending
  std::vector<Chunk> incoming;
  std::vector<Batch> batches;
  Csr readers;              // for each incoming chunk, the outgoing chunks that relay any of it
  std::vector<int> inputs;  // for each outgoing chunk, the number of incoming chunks that it relays from
  std::vector<int> next;    // for each outgoing chunk, the one that follows it in its message, or -1
};

/// Where a step has a sample of its edges: how many each edge of a row stands for. An added self loop stands for one.
struct Multiplicities {
  std::vector<float> of_block;
  std::vector<float> of_outgoing;
};

/// A Step, with what running it needs derived on first use and then kept. Hold it in a shared_ptr.
class PreparedStep : public std::enable_shared_from_this<PreparedStep> {
 public:
  struct Route {
    const Direction* direction;
    const ChunkLayout* layout;
    std::span<const float> source_scale;
    std::span<const float> target_scale;
    bool weighted;
    std::shared_ptr<const PreparedStep>
        owner;  // of all the above, for messages still under way when an error unwinds the job
  };

  explicit PreparedStep(Step step, std::int64_t chunk_bytes = kChunkBytes,
                        std::optional<Multiplicities> multiplicities = {});
  PreparedStep(const PreparedStep&) = delete;
  PreparedStep& operator=(const PreparedStep&) = delete;
  ~PreparedStep() = default;

  const Step& step() const { return step_; }
  /// In a step by relation: for each target, its rows of the block.
  const Csr& bundles_of_target() const { return bundles_of_target_; }
  const std::optional<Multiplicities>& multiplicities() const { return multiplicities_; }
  std::int64_t chunk_bytes() const { return chunk_bytes_; }
  Route forward(Weighting weighting, std::int64_t width);
  Route backward(Weighting weighting, std::int64_t width);

  /// Moves the local edges, now and once they are transposed, to a temporary file.
  void page_out();

  /// The input rows that go into a message, and so get a gradient from one; and all the others.
  std::span<const Index> boundary_rows() const { return boundary_; }
  std::span<const Index> interior_rows() const { return interior_; }
  /// The targets that read a ghost row; and all the others.
  std::span<const Index> boundary_targets() const { return boundary_targets_; }
  std::span<const Index> interior_targets() const { return interior_targets_; }

 private:
  struct Scales {
    std::vector<float> source;
    std::vector<float> target;
  };
  const Scales& scales(Weighting weighting);

  Step step_;
  std::int64_t chunk_bytes_;
  std::optional<Multiplicities> multiplicities_;
  Csr sampled_with_loops_;  // the local edges, whose loops weigh less, since the whole sum is scaled up
  Direction forward_;
  std::array<Csr, 4> transposes_;
  std::unique_ptr<Direction> backward_;
  std::map<Weighting, Scales> scales_;
  std::map<std::int64_t, ChunkLayout> forward_layouts_;
  std::map<std::int64_t, ChunkLayout> backward_layouts_;
  Csr bundles_of_target_;
  std::vector<Index> boundary_;
  std::vector<Index> interior_;
  std::vector<Index> boundary_targets_;
  std::vector<Index> interior_targets_;
  std::optional<PagedMemory> paged_;  // it ends before what it holds
};

}  // namespace graft
