#pragma once

#include <span>
#include <string>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/graph/marks.hpp"
#include "core/src/util/archive.hpp"
#include "partition/src/plan/shard.hpp"

namespace graft {

/// The messages that restrict a pass. They have a tag of their own, so one thread can exchange them while another runs
/// an earlier pass. Each function is collective over the ranks that have work, and waits for its messages.
class MarkMessages {
 public:
  MarkMessages(Transport& transport, std::span<const int> working_ranks,
               Transport::FixedTag tag = Transport::kMarksTag);

  bool is_alone() const { return peers_.empty(); }

  /// Tells the senders of a stage which of their rows are marked, and returns this rank's own that are, in rising
  /// order.
  std::vector<Index> send_back(const Stage& stage, const Marks& ghosts) const;
  /// Likewise gives each outgoing row of a stage the value that it has as a ghost.
  void send_back(const Stage& stage, std::span<const Index> of_ghosts, std::span<Index> of_outgoing) const;

  /// The values of all other ranks.
  template <class T>
  std::vector<T> of_others(const std::vector<T>& own) const {
    std::vector<T> all;
    for (const std::string& bytes : share(serialize(own)))
      std::ranges::copy(deserialize<std::vector<T>>(bytes), std::back_inserter(all));
    return all;
  }

 private:
  struct Letter {
    Rank peer{};
    std::string bytes;
  };

  /// The `incoming` have their sizes already.
  std::vector<Letter> swap(std::vector<Letter> outgoing, std::vector<Letter> incoming) const;
  std::vector<std::string> share(const std::string& own) const;

  Transport* transport_;
  Transport::FixedTag tag_;
  std::vector<Rank> peers_;
};

}  // namespace graft
