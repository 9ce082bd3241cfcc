#include <graft/core/cluster_inference.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace graft {
namespace {

/// Two rates differ if one is under this part of the other. Less is noise.
constexpr double kDiffers = 0.55;
/// Flows share a link if together they get under this part of what they would get apart.
constexpr double kShared = 0.7;
/// A latency needs a link of its own if it is this many times, and this many seconds, above what is known.
constexpr double kLatencyRatio = 4;
constexpr double kLatencySeconds = 2e-3;

using Ranks = std::vector<int>;

std::vector<RankPair> all_pairs(const Ranks& from, const Ranks& to) {
  std::vector<RankPair> pairs;
  for (const int sender : from) {
    for (const int receiver : to) {
      if (sender != receiver) pairs.push_back({sender, receiver});
    }
  }
  return pairs;
}

/// What the flows would get together, with equally many bytes each, if `network` had all the limits.
double modelled_rate(const Network& network, std::span<const RankPair> flows) {
  std::vector<double> seconds(network.links().size());
  for (const RankPair flow : flows) {
    for (const auto& [link, share] : network.path(flow.from, flow.to))
      seconds[link] += share / network.links()[link].bytes_per_second;
  }
  return static_cast<double>(flows.size()) / std::ranges::max(seconds);
}

class Inference {
 public:
  Inference(Cluster& cluster, const LinkProbes& probes)
      : cluster_(&cluster), probes_(&probes), everyone_(other_ranks({}, cluster.size())) {}

  void run() {
    probe_pairs();
    find_uplinks();
    probe_nics();
    list_slow_pairs();
  }

 private:
  struct Measured {
    double rate = 0;
    double latency = 0;
  };
  const Measured& measured(RankPair pair) const { return pairs_.at(hosts_of(pair)); }
  std::pair<std::string, std::string> hosts_of(RankPair pair) const {
    return {cluster_->ranks[pair.from].host, cluster_->ranks[pair.to].host};
  }
  bool is_explained(const Network& network, RankPair pair) const {
    return measured(pair).rate >= kDiffers * network.bandwidth(pair.from, pair.to);
  }
  bool are_explained(const Network& network, std::span<const RankPair> pairs) const {
    return std::ranges::all_of(pairs, [&](RankPair pair) { return is_explained(network, pair); });
  }
  double fastest(std::span<const RankPair> pairs) const {
    double rate = 0;
    for (const RankPair pair : pairs) rate = std::max(rate, measured(pair).rate);
    return rate;
  }
  Duplex best_across(const Ranks& inside) const {
    const Ranks outside = other_ranks(inside, cluster_->size());
    Duplex best{fastest(all_pairs(inside, outside)), fastest(all_pairs(outside, inside)), kUnlimited};
    for (const RankPair pair : all_pairs(inside, outside))
      best.latency_seconds = std::min(best.latency_seconds, measured(pair).latency);
    return best;
  }

  /// A NIC is at least as fast as the rank's best pair.
  void probe_pairs() {
    for (const RankPair pair : all_pairs(everyone_, everyone_)) {
      if (pairs_.contains(hosts_of(pair))) continue;
      const auto back = pairs_.find(hosts_of({pair.to, pair.from}));
      const double latency = back != pairs_.end() ? back->second.latency : probes_->latency(pair);
      pairs_[hosts_of(pair)] = {probes_->rate(std::array{pair}), latency};
    }
    for (const int rank : everyone_) cluster_->ranks[rank].nic = best_across({rank});
    // A disturbance can only slow a probe, so a pair that is just somewhat slow gets a second try.
    const Network nics(*cluster_);
    std::set<std::pair<std::string, std::string>> retried;
    for (const RankPair pair : all_pairs(everyone_, everyone_)) {
      double& rate = pairs_[hosts_of(pair)].rate;
      if (is_explained(nics, pair) || rate < kDiffers * kDiffers * nics.bandwidth(pair.from, pair.to)) continue;
      if (retried.insert(hosts_of(pair)).second) rate = std::max(rate, probes_->rate(std::array{pair}));
    }
  }

  /// Groups whose links inside are clearly faster than their best link out, by single linkage.
  std::vector<Ranks> find_sites() const {
    std::vector<RankPair> pairs = all_pairs(everyone_, everyone_);
    const auto rate = [&](RankPair pair) { return std::min(measured(pair).rate, measured({pair.to, pair.from}).rate); };
    std::ranges::stable_sort(pairs, std::greater(), rate);
    Ranks leader = everyone_;
    std::vector<double> joined_at(leader.size());
    std::vector<Ranks> sites;
    for (const RankPair pair : pairs) {
      const std::array sides{leader[pair.from], leader[pair.to]};
      if (sides[0] == sides[1]) continue;
      for (const int side : sides) {
        if (rate(pair) >= kDiffers * joined_at[side]) continue;
        std::ranges::copy_if(everyone_, std::back_inserter(sites.emplace_back()),
                             [&](int rank) { return leader[rank] == side; });
      }
      std::ranges::replace(leader, sides[1], sides[0]);
      joined_at[sides[0]] = rate(pair);
    }
    return sites;
  }

  /// The rate of all flows across a cut if they share a link; 0 if they are limited each by itself or by known links.
  double probe_cut(const Network& network, std::span<const RankPair> flows) const {
    if (are_explained(network, flows)) return 0;
    double apart = modelled_rate(network, flows);
    for (const RankPair flow : flows) apart = std::min(apart, measured(flow).rate * static_cast<double>(flows.size()));
    const double rate = probes_->rate(flows);
    const bool shared = rate < kShared * apart;
    // No flow through a link is faster than the link: if one is, the limit lies further on.
    return shared && rate >= kDiffers * fastest(flows) ? rate : 0;
  }

  /// Pairwise probes cannot tell one shared uplink from many slow pairs, so each slow cut is probed with all its pairs.
  void find_uplinks() {
    const Network nics(*cluster_);
    std::multimap<double, Uplink> tightest_first;
    std::vector<Ranks> probed;
    for (const Ranks& site : find_sites()) {
      const Ranks outside = other_ranks(site, cluster_->size());
      if (std::ranges::count(probed, outside) > 0) continue;
      probed.push_back(site);
      const double out = probe_cut(nics, all_pairs(site, outside));
      const double in = probe_cut(nics, all_pairs(outside, site));
      if (out == 0 && in == 0) continue;
      const Duplex best = best_across(site);
      const auto width = static_cast<double>(std::min(site.size(), outside.size()));
      const Duplex rate{out > 0 ? out : width * best.out, in > 0 ? in : width * best.in, best.latency_seconds};
      tightest_first.emplace(std::min(rate.out, rate.in), Uplink{site, rate});
    }
    for (const auto& [rate, uplink] : tightest_first) {
      const Network known(*cluster_);
      const Ranks outside = other_ranks(uplink.ranks, cluster_->size());
      if (uplink.rate.out < kShared * modelled_rate(known, all_pairs(uplink.ranks, outside)) ||
          uplink.rate.in < kShared * modelled_rate(known, all_pairs(outside, uplink.ranks))) {
        cluster_->uplinks.push_back(uplink);
      }
    }
  }

  /// A rank with slow pairs may have no pair that fills its NIC, so its best pairs are run together.
  void probe_nics() {
    const Network known(*cluster_);
    const auto raise = [&](double& nic, std::vector<RankPair> flows) {
      if (are_explained(known, flows)) return;
      std::erase_if(flows, [&](RankPair flow) { return !is_explained(known, flow); });
      if (flows.size() > 1) nic = std::max(nic, probes_->rate(flows));
    };
    for (const int rank : everyone_) {
      raise(cluster_->ranks[rank].nic.out, all_pairs({rank}, everyone_));
      raise(cluster_->ranks[rank].nic.in, all_pairs(everyone_, {rank}));
    }
  }

  void list_slow_pairs() {
    const Network known(*cluster_);
    for (const RankPair pair : all_pairs(everyone_, everyone_)) {
      if (pair.from > pair.to) continue;
      const RankPair back{pair.to, pair.from};
      const double latency = measured(pair).latency;
      const bool far = latency > kLatencySeconds && latency > kLatencyRatio * known.latency(pair.from, pair.to);
      if (far || !are_explained(known, std::array{pair, back})) {
        cluster_->pairs.push_back({pair.from, pair.to, {measured(pair).rate, measured(back).rate, latency}});
      }
    }
  }

  Cluster* cluster_;
  const LinkProbes* probes_;
  Ranks everyone_;
  std::map<std::pair<std::string, std::string>, Measured> pairs_;
};

}  // namespace

void infer_links(Cluster& cluster, const LinkProbes& probes) { Inference(cluster, probes).run(); }

}  // namespace graft
