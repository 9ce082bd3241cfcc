#include "core/src/cluster/inference/probe_chooser.hpp"

#include <algorithm>
#include <ranges>

namespace graft::inference {
namespace {

constexpr int kMostChallenges = 2;
/// The most flows at one host in a challenge.
constexpr int kMostFlowsAtHost = 8;

std::vector<int> members_of(const HostSet& hosts) {
  std::vector<int> members;
  for (int host = 0; host < kMaxListedRanks; ++host) {
    if (hosts[host]) members.push_back(host);
  }
  return members;
}

}  // namespace

/// The tests of one probe. They have no host in common, since sending and receiving compete for its processor, and
/// together they leave every other link some room.
class ProbeChooser::Round {
 public:
  explicit Round(const LinkModel& model) : model_(&model), load_(model.links().size()) {}

  const std::vector<RankPair>& flows() const { return flows_; }
  Probe probe() const { return {flows_, least_seconds_}; }
  void time_for(double seconds) { least_seconds_ = std::max(least_seconds_, seconds); }
  bool is_free(int host) const { return !busy_[host]; }

  /// The rate of a `challenged` link is in doubt, so it counts as no limit.
  bool fits(RankPair flow, int challenged = -1) const {
    if (!is_free(flow.from) || !is_free(flow.to)) return false;
    const double rate = model_->allowed_rate(flow, challenged);
    return std::ranges::all_of(model_->path(flow), [&](int link) {
      return load_[link] == 0 || load_[link] + rate < kFull * model_->links()[link].most;
    });
  }

  void add(std::span<const RankPair> test, int challenged = -1) {
    for (const RankPair flow : test) {
      flows_.push_back(flow);
      busy_.set(flow.from).set(flow.to);
      for (const int link : model_->path(flow)) load_[link] += model_->allowed_rate(flow, challenged);
    }
  }

 private:
  const LinkModel* model_;
  std::vector<RankPair> flows_;
  double least_seconds_ = 0;
  HostSet busy_;
  std::vector<double> load_;
};

/// A NIC that has carried clearly more since its last challenge starts afresh. A challenge that did not fill it, as its
/// peers turned out to be slow, does not count.
int ProbeChooser::challenges_of(const SharedLink& link) const {
  constexpr int kMostInAll = 6;
  const auto found = challenges_.find(link.from);
  if (found == challenges_.end()) return 0;
  const Challenges& past = found->second;
  if (link.kind != SharedLink::Kind::nic || past.probe == measurements_->probes) return past.count;
  if (past.in_all == kMostInAll) return kMostChallenges;
  if (!link.is_full_in(past.probe)) return 1;
  return kFull * link.most > past.most_before && past.count < kMostChallenges ? 0 : past.count;
}

bool ProbeChooser::is_open(const SharedLink& link) const { return challenges_of(link) < kMostChallenges; }

void ProbeChooser::record(const SharedLink& link, std::vector<RankPair> flows, int count) {
  Challenges& past = challenges_[link.from];
  past = {count, past.in_all + 1, measurements_->probes, link.most, std::move(flows)};
}

/// First with flows from all hosts on one side to all on the other. Then with a part of those: if they speed up, they
/// had been sharing a link, and if not, each has a limit of its own.
void ProbeChooser::challenge_uplink(const LinkModel& model, int index, Round& round) {
  const SharedLink& link = model.links()[index];
  const int count = challenges_of(link);
  if (count >= kMostChallenges || (count > 0 && link.is_proven) || !round.flows().empty()) return;
  std::vector<RankPair> flows;
  if (count == 0) {
    std::vector<int> senders = members_of(link.from);
    std::vector<int> receivers = members_of(link.to);
    std::ranges::shuffle(senders, random_);
    std::ranges::shuffle(receivers, random_);
    const std::size_t fewer = std::min(senders.size(), receivers.size());
    const std::size_t more = std::min(std::max(senders.size(), receivers.size()), fewer * kMostFlowsAtHost / 2);
    for (std::size_t i = 0; i < more; ++i) {
      for (std::size_t shift = 0; shift < 2; ++shift) {
        const std::size_t near = (i + shift) % fewer;
        flows.push_back(senders.size() == fewer ? RankPair{senders[near], receivers[i]}
                                                : RankPair{senders[i], receivers[near]});
      }
    }
  } else {
    flows = challenges_[link.from].flows;
    flows.resize((flows.size() + 2) / 3);
  }
  round.add(flows);
  record(link, std::move(flows), count + 1);
}

/// First with the nearest and fastest peers that together could take well more than the NIC has carried. Those may
/// all lie behind an uplink that is yet unknown, so a NIC that seems slower than others is then tried with more.
void ProbeChooser::challenge_nic(const LinkModel& model, int index, Round& round) {
  const SharedLink& link = model.links()[index];
  const int host = index / 2;
  const int count = std::max(challenges_of(link), link.is_proven ? 1 : 0);
  const auto nics = model.links().first(LinkModel::nic_out(measurements_->hosts()));
  const bool seems_slow = link.most < kFull * std::ranges::max_element(nics, {}, &SharedLink::most)->most;
  if ((link.is_proven && !seems_slow) || count >= kMostChallenges || !round.is_free(host) ||
      measurements_->hosts() == 2)
    return;

  std::vector<double> room(model.links().size());
  std::ranges::transform(model.links(), room.begin(), [](const SharedLink& other) { return other.most; });
  room[index] = kUnlimited;
  const auto could_take = [&](RankPair flow) {
    double rate = model.shortfalls(flow) > 0 ? measurements_->best_rate[flow] : kUnlimited;
    for (const int other : model.path(flow)) rate = std::min(rate, room[other]);
    return rate;
  };

  std::vector<RankPair> choices;
  for (const int peer : other_ranks(std::array{host}, measurements_->hosts()))
    choices.push_back(index == LinkModel::nic_out(host) ? RankPair{host, peer} : RankPair{peer, host});
  std::ranges::shuffle(choices, random_);
  std::ranges::stable_sort(choices, std::greater(), [&](RankPair flow) {
    const bool is_known_to_fill = measurements_->best_rate[flow] > kFull * link.most;
    return std::tuple(-count_of(model.path(flow)), is_known_to_fill, could_take(flow));
  });

  const double wanted = (count == 0 ? 1.5 : 3) * link.most;
  std::vector<RankPair> flows;
  double offered = 0;
  bool is_crowded_out = false;
  for (const RankPair flow : choices) {
    const bool is_near = model.path(flow).size() == model.path(choices.front()).size();
    const bool is_wanted_anyway = count > 0 && seems_slow && is_near;
    if ((flows.size() >= 2 && offered >= wanted && !is_wanted_anyway) || flows.size() == kMostFlowsAtHost) break;
    const double rate = could_take(flow);
    if (flows.size() >= 2 && rate == 0 && measurements_->hosts() > kMostFlowsAtHost) continue;
    if (!round.fits(flow, index)) {
      if (is_wanted_anyway && measurements_->hosts() <= kMostFlowsAtHost) return;
      is_crowded_out = true;
      continue;
    }
    flows.push_back(flow);
    offered += rate;
    for (const int other : model.path(flow)) room[other] -= rate;
  }

  const bool is_enough = flows.size() >= 2 && offered >= wanted;
  if (!is_enough && is_crowded_out) return;
  round.add(flows, index);
  record(link, std::move(flows), is_enough ? count + 1 : kMostChallenges);
}

/// Those first that have fallen short, or whose way back has.
void ProbeChooser::run_pairs(const LinkModel& model, Round& round) {
  constexpr int kMostAttempts = 4;
  std::vector<RankPair> doubtful;
  PairTable<std::pair<int, int>> urgency(measurements_->hosts());
  for (int from = 0; from < measurements_->hosts(); ++from) {
    for (int to = 0; to < measurements_->hosts(); ++to) {
      const RankPair pair{from, to};
      if (from == to || attempts_[pair] == kMostAttempts || model.is_slow_pair(pair) || model.is_cleared(pair))
        continue;
      doubtful.push_back(pair);
      urgency[pair] = {model.shortfalls(pair) + model.shortfalls({to, from}), count_of(model.path(pair))};
    }
  }

  std::ranges::shuffle(doubtful, random_);
  std::ranges::stable_sort(doubtful, std::greater(), [&](RankPair pair) { return urgency[pair]; });
  for (const RankPair pair : doubtful) {
    if (!round.fits(pair)) continue;
    round.add(std::array{pair});
    if (model.shortfalls(pair) > 0) round.time_for(seconds_to_be_sure(measurements_->best_rate[pair]));
    ++attempts_[pair];
  }
}

Probe ProbeChooser::choose(const LinkModel& model) {
  Round round(model);
  const int nics = LinkModel::nic_out(measurements_->hosts());
  for (int index = nics; index < count_of(model.links()); ++index) {
    if (model.links()[index].kind == SharedLink::Kind::uplink) challenge_uplink(model, index, round);
  }
  if (!round.flows().empty()) return round.probe();
  for (int index = 0; index < nics; ++index) challenge_nic(model, index, round);
  run_pairs(model, round);
  return round.probe();
}

std::vector<RankPair> ProbeChooser::matching() {
  std::vector<int> hosts = other_ranks({}, measurements_->hosts());
  std::ranges::shuffle(hosts, random_);
  std::vector<RankPair> flows;
  for (std::size_t i = 0; i + 1 < hosts.size(); i += 2) flows.push_back({hosts[i], hosts[i + 1]});
  return flows;
}

std::vector<RankPair> ProbeChooser::crowd(int peers) {
  std::vector<RankPair> flows;
  for (int host = 0; host < measurements_->hosts(); ++host) {
    std::vector<int> others = other_ranks(std::array{host}, measurements_->hosts());
    std::ranges::shuffle(others, random_);
    for (const int peer : others | std::views::take(peers)) flows.push_back({host, peer});
  }
  return flows;
}

}  // namespace graft::inference
