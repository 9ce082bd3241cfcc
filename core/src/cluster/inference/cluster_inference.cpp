#include "core/src/cluster/inference/cluster_inference.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/src/cluster/inference/latency_tree.hpp"
#include "core/src/cluster/inference/probe_chooser.hpp"
#include "core/src/util/phase_progress.hpp"

namespace graft {
namespace inference {
namespace {

/// After this, no more doubts are settled, so among many hosts only a sample of the pairs is run.
constexpr double kMostSeconds = 50;

class Inference {
 public:
  Inference(Cluster& cluster, const LinkProbes& probes)
      : cluster_(&cluster),
        probes_(&probes),
        ranks_(ranks_by_host(cluster)),
        measurements_(count_of(ranks_)),
        chooser_(measurements_) {}

  void run() {
    probe_latencies();
    probe_inside_hosts();
    if (hosts() > 1) describe(settle());
    cluster_->adds_latencies = true;
    list_long_pairs();
  }

 private:
  static std::vector<std::vector<int>> ranks_by_host(const Cluster& cluster) {
    std::map<std::string, std::size_t> index;
    std::vector<std::vector<int>> ranks;
    for (int rank = 0; rank < cluster.size(); ++rank) {
      const auto [found, is_new] = index.emplace(cluster.ranks[rank].host, ranks.size());
      if (is_new) ranks.emplace_back();
      ranks[found->second].push_back(rank);
    }
    return ranks;
  }

  int hosts() const { return count_of(ranks_); }
  RankPair first_ranks(RankPair pair) const { return {ranks_[pair.from].front(), ranks_[pair.to].front()}; }

  std::vector<RankPair> unordered_pairs() const {
    std::vector<RankPair> pairs;
    for (int to = 0; to < hosts(); ++to) {
      for (int from = 0; from < to; ++from) pairs.push_back({from, to});
    }
    return pairs;
  }

  std::vector<RankPair> inner_pairs() const {
    std::vector<RankPair> pairs;
    for (const std::vector<int>& ranks : ranks_) {
      if (ranks.size() > 1) pairs.push_back({ranks[0], ranks[1]});
    }
    return pairs;
  }

  /// Gives a value of each of `inner_pairs` to all ranks of its host.
  void set_inner(std::span<const double> values, double Duplex::* member) {
    for (auto value = values.begin(); const std::vector<int>& ranks : ranks_) {
      if (ranks.size() == 1) continue;
      for (const int rank : ranks) cluster_->ranks[rank].nic.*member = *value;
      ++value;
    }
  }

  void probe_latencies() {
    const std::vector<RankPair> between = unordered_pairs();
    std::vector<RankPair> pairs = inner_pairs();
    const std::size_t inner = pairs.size();
    for (const RankPair pair : between) pairs.push_back(first_ranks(pair));
    std::vector<double> seconds = probes_->latencies(pairs);
    for (std::size_t i = 0; i < between.size(); ++i)
      measurements_.latency[between[i]] = measurements_.latency[{between[i].to, between[i].from}] = seconds[inner + i];
    for (double& one : seconds) one /= 2;  // a flow crosses two NICs
    set_inner(seconds, &Duplex::latency_seconds);
    latencies_ = fit_latencies(measurements_.latency);
    for (const LatencyTree::Branch& branch : latencies_.long_branches) cables_.push_back(branch.hosts);
  }

  void probe_inside_hosts() {
    const std::vector<RankPair> pairs = inner_pairs();
    if (pairs.empty()) return;
    const std::vector<double> rates = probes_->rates(pairs, 0);
    set_inner(rates, &Duplex::out);
    set_inner(rates, &Duplex::in);
  }

  std::vector<double> measure(Probe probe) const {
    for (RankPair& flow : probe.flows) flow = first_ranks(flow);
    return probes_->rates(probe.flows, probe.least_seconds);
  }

  void learn_from(const Probe& probe) { measurements_.add_probe(probe, measure(probe)); }

  LinkModel fit() {
    LinkModel model(measurements_, cables_, last_sites_,
                    [&](const SharedLink& link) { return chooser_.is_open(link); });
    last_sites_.clear();
    for (const SharedLink& link : model.links()) {
      if (link.kind == SharedLink::Kind::uplink) last_sites_.insert(last_sites_.end(), {link.from, link.to});
    }
    return model;
  }

  /// Every host sends and receives at least once.
  void survey() {
    constexpr int kCrowdPeers = 24;
    std::vector<int> met(hosts());
    while (std::ranges::min(met) == 0) {
      std::vector<RankPair> flows = chooser_.matching();
      if (std::ranges::all_of(flows, [&](RankPair flow) { return met[flow.from] > 0 && met[flow.to] > 0; })) continue;
      learn_from({flows});
      for (RankPair& flow : flows) {
        std::swap(flow.from, flow.to);
        met[flow.from] = met[flow.to] = 1;
      }
      learn_from({flows});
    }
    // A crowd fills every uplink that can be filled, and its flows across one are far slower than the others.
    if (hosts() > 3) learn_from({chooser_.crowd(kCrowdPeers)});
  }

  /// How far the model is off for a probe that it has not seen. By the model, each flow fills some link and none is
  /// overfull; how flows divide a link among them is TCP's affair.
  static double error_of(const LinkModel& model, std::span<const RankPair> flows, std::span<const double> rates) {
    std::vector<double> load(model.links().size());
    for (std::size_t i = 0; i < flows.size(); ++i) {
      for (const int link : model.path(flows[i])) load[link] += rates[i] / model.links()[link].rate;
    }
    double error = 0;
    for (std::size_t i = 0; i < flows.size(); ++i) {
      double fullest = rates[i] / model.lone_rate(flows[i]);
      for (const int link : model.path(flows[i])) fullest = std::max(fullest, load[link]);
      error += std::abs(fullest - 1) / static_cast<double>(flows.size());
    }
    return error;
  }

  /// Probes until nothing is in doubt and the model predicts a fresh probe.
  LinkModel settle() {
    constexpr int kMostChecks = 3;
    PhaseProgress progress("measuring the links, which may end early", kMostSeconds);
    survey();
    for (int checks = 1;;) {
      progress.reach(probes_->seconds());
      LinkModel model = fit();
      const bool has_time = probes_->seconds() < kMostSeconds;
      if (const Probe next = has_time ? chooser_.choose(model) : Probe(); !next.flows.empty()) {
        learn_from(next);
        continue;
      }
      const std::vector<RankPair> flows = chooser_.matching();
      const std::vector<double> rates = measure({flows});
      cluster_->check_error = error_of(model, flows, rates);
      if (cluster_->check_error < 1 - kFull || checks++ == kMostChecks || !has_time) return model;
      measurements_.add_probe({flows}, rates);
    }
  }

  std::vector<int> ranks_of(const HostSet& site) const {
    std::vector<int> ranks;
    for (int host = 0; host < hosts(); ++host) {
      if (site[host]) std::ranges::copy(ranks_[host], std::back_inserter(ranks));
    }
    std::ranges::sort(ranks);
    return ranks;
  }

  /// The NIC of a host with several ranks is their uplink.
  void describe_nics(const LinkModel& model) {
    for (int host = 0; host < hosts(); ++host) {
      Duplex nic{model.links()[LinkModel::nic_out(host)].rate, model.links()[LinkModel::nic_in(host)].rate,
                 latencies_.of_hosts[host]};
      Duplex& first = cluster_->ranks[ranks_[host].front()].nic;
      if (ranks_[host].size() == 1) {
        first = nic;
        continue;
      }
      nic.latency_seconds = std::max(0.0, nic.latency_seconds - first.latency_seconds);
      cluster_->uplinks.push_back({ranks_[host], nic});
    }
  }

  void describe_uplinks(const LinkModel& model) {
    const HostSet all = all_hosts(hosts());
    const auto nics_together = [&](const HostSet& side, int (*nic)(int)) {
      double sum = 0;
      for (int host = 0; host < hosts(); ++host) sum += side[host] ? model.links()[nic(host)].rate : 0;
      return sum;
    };
    const auto rate_from = [&](const HostSet& side) {
      const auto found = std::ranges::find(model.links(), side, &SharedLink::from);
      if (found != model.links().end()) return found->rate;
      return std::min(nics_together(side, LinkModel::nic_out), nics_together(all ^ side, LinkModel::nic_in));
    };
    std::vector<HostSet> listed;
    for (const SharedLink& link : model.links()) {
      if (link.kind != SharedLink::Kind::uplink) continue;
      const HostSet site =
          std::pair(link.from.count(), link.to[0]) < std::pair(link.to.count(), link.from[0]) ? link.from : link.to;
      if (std::ranges::count(listed, site) > 0) continue;
      double seconds = 0;
      for (const LatencyTree::Branch& branch : latencies_.long_branches)
        seconds += branch.hosts == link.from || branch.hosts == link.to ? branch.seconds : 0;
      if (seconds == 0 && !link.is_proven) continue;
      listed.push_back(site);
      cluster_->uplinks.push_back({ranks_of(site), {rate_from(site), rate_from(all ^ site), seconds}});
    }
  }

  void add_pair(RankPair pair, const Duplex& rate) {
    for (const int first : ranks_[pair.from]) {
      for (const int second : ranks_[pair.to]) cluster_->pairs.push_back({first, second, rate});
    }
  }

  void describe(const LinkModel& model) {
    describe_nics(model);
    describe_uplinks(model);
    for (const RankPair pair : unordered_pairs()) {
      const RankPair back{pair.to, pair.from};
      if (model.is_slow_pair(pair) || model.is_slow_pair(back))
        add_pair(pair, {model.lone_rate(pair), model.lone_rate(back)});
    }
  }

  /// Pairs whose route is much longer than the tree of latencies has it.
  void list_long_pairs() {
    constexpr double kMuchLonger = 1.5;
    const Network network(*cluster_);
    for (const RankPair pair : unordered_pairs()) {
      const auto [from, to] = first_ranks(pair);
      const double known = network.latency(from, to);
      if (measurements_.latency[pair] > kMuchLonger * (known + (2 * kLeastLongSeconds)))
        add_pair(pair, {network.bandwidth(from, to), network.bandwidth(to, from), measurements_.latency[pair] - known});
    }
  }

  Cluster* cluster_;
  const LinkProbes* probes_;
  std::vector<std::vector<int>> ranks_;  // by host
  Measurements measurements_;
  ProbeChooser chooser_;
  LatencyTree latencies_;
  std::vector<HostSet> cables_;
  std::vector<HostSet> last_sites_;
};

}  // namespace
}  // namespace inference

void infer_links(Cluster& cluster, const LinkProbes& probes) { inference::Inference(cluster, probes).run(); }

}  // namespace graft
