#pragma once

#include <random>
#include <unordered_map>

#include "core/src/cluster/inference/link_model.hpp"

namespace graft::inference {

/// Chooses the probes that put a model to the test. It *challenges* each link with more traffic than it has been seen
/// to carry, and runs each pair with its path to itself. Tests that share no link go into one probe.
class ProbeChooser {
 public:
  explicit ProbeChooser(const Measurements& measurements)
      : measurements_(&measurements), attempts_(measurements.hosts()) {}

  /// It has no flows if nothing is left in doubt.
  Probe choose(const LinkModel& model);
  /// Whether a link has challenges to come.
  bool is_open(const SharedLink& link) const;

  /// Hosts in pairs at random.
  std::vector<RankPair> matching();
  /// Every host sends to so many others, at random.
  std::vector<RankPair> crowd(int peers);

 private:
  class Round;

  struct Challenges {
    int count = 0;
    int in_all = 0;
    // The rest describes the last probe.
    int probe = 0;
    double most_before = 0;  // what the link had carried until then
    std::vector<RankPair> flows;
  };

  int challenges_of(const SharedLink& link) const;
  void record(const SharedLink& link, std::vector<RankPair> flows, int count);
  void challenge_uplink(const LinkModel& model, int index, Round& round);
  void challenge_nic(const LinkModel& model, int index, Round& round);
  void run_pairs(const LinkModel& model, Round& round);

  const Measurements* measurements_;
  std::unordered_map<HostSet, Challenges> challenges_;  // by the link's senders
  PairTable<int> attempts_;
  std::mt19937 random_{1};  // NOLINT(*-msc32-c, *-msc51-cpp, *-random-generator-seed): a profile repeats its probes
};

}  // namespace graft::inference
