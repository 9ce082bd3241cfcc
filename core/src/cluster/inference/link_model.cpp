#include "core/src/cluster/inference/link_model.hpp"

#include <algorithm>

#include "core/src/cluster/inference/site_search.hpp"

namespace graft::inference {
namespace {

/// A pair is slow if it stays under this part of what its path allows. More is noise.
constexpr double kSlowPair = 0.75;

}  // namespace

LinkModel::LinkModel(const Measurements& measurements, std::span<const HostSet> cables, std::span<const HostSet> hints,
                     IsOpen is_open)
    : measurements_(&measurements),
      is_open_(std::move(is_open)),
      explanations_(measurements.sightings.size()),
      shortfalls_(measurements.hosts()),
      own_limits_(measurements.hosts()) {
  const HostSet all = all_hosts(measurements.hosts());
  for (int host = 0; host < measurements.hosts(); ++host) {
    add({SharedLink::Kind::nic, only_host(host), all ^ only_host(host), measurements});
    add({SharedLink::Kind::nic, all ^ only_host(host), only_host(host), measurements});
  }

  for (const HostSet& site : cables) {
    add({SharedLink::Kind::uplink, site, all ^ site, measurements});
    add({SharedLink::Kind::uplink, all ^ site, site, measurements});
  }
  add_uplinks(hints);
  draw_conclusions();
}

void LinkModel::add(SharedLink link) {
  for (std::size_t i = 0; i < explanations_.size(); ++i)
    explanations_[i] += link.explains(measurements_->sightings[i]) ? 1 : 0;
  links_.push_back(std::move(link));
}

/// Sites lie inside one another or apart.
bool LinkModel::nests(const SharedLink& uplink) const {
  return std::ranges::none_of(links_, [&](const SharedLink& other) {
    return other.kind == SharedLink::Kind::uplink && (uplink.from & other.from).any() &&
           (uplink.from & other.to).any() && (uplink.to & other.from).any() && (uplink.to & other.to).any();
  });
}

LinkModel::Merit LinkModel::merit_of(const SharedLink& link, std::span<const int> unexplained) const {
  Merit merit{.is_uplink = link.kind == SharedLink::Kind::uplink};
  HostSet ends;
  for (const int i : unexplained) {
    const Sighting& sighting = measurements_->sightings[i];
    if (!link.explains(sighting)) continue;
    ++merit.explained;
    merit.has_slowed = merit.has_slowed || measurements_->was_slowed(sighting);
    ends.set(sighting.pair.from).set(sighting.pair.to);
  }

  if (ends.count() <= 2) return {};  // one pair's own limit would do
  if (merit.is_uplink ? !nests(link) || !(merit.has_slowed || is_open_(link)) : !merit.has_slowed) return {};
  for (int probe = 0; probe < measurements_->probes; ++probe) merit.times_full += link.is_full_in(probe) ? 1 : 0;
  merit.pairs_across = link.from.count() * link.to.count();
  return merit;
}

/// Greedily, the one that explains most of what is left.
void LinkModel::add_uplinks(std::span<const HostSet> hints) {
  std::vector<int> unexplained = other_ranks({}, count_of(explanations_));
  std::erase_if(unexplained, [&](int i) { return explanations_[i] > 0; });
  if (unexplained.empty()) return;
  const HostSet all = all_hosts(measurements_->hosts());
  std::vector<SharedLink> candidates = possible_uplinks(*measurements_, unexplained, hints);
  candidates.emplace_back(SharedLink::Kind::backplane, all, all, *measurements_);
  const auto explains_more = [&](const SharedLink& one, const SharedLink& other) {
    return merit_of(one, unexplained).explained > merit_of(other, unexplained).explained;
  };

  for (;;) {
    std::erase_if(unexplained, [&](int i) { return explanations_[i] > 0; });
    std::vector<Merit> merits(candidates.size());
    std::ranges::transform(candidates, merits.begin(), [&](const auto& link) { return merit_of(link, unexplained); });
    const auto best = std::ranges::max_element(merits);
    if (best->explained == 0) return;
    SharedLink link = candidates[best - merits.begin()];
    if (best->is_uplink && measurements_->hosts() > kMostHostsToEnumerate)
      link = move_hosts(link, *measurements_, explains_more);
    // An uplink that is more than a guess has a way back, which is then measured too.
    if (best->is_uplink && best->has_slowed && std::ranges::count(links_, link.to, &SharedLink::from) == 0)
      add({link.kind, link.to, link.from, *measurements_});
    add(std::move(link));
  }
}

void LinkModel::draw_conclusions() {
  for (std::size_t i = 0; i < explanations_.size(); ++i) {
    const Sighting& sighting = measurements_->sightings[i];
    const bool is_near_its_best = 2 * sighting.rate > measurements_->best_rate[sighting.pair];
    if (explanations_[i] == 0 && is_near_its_best && !is_cleared(sighting.pair)) {
      ++shortfalls_[sighting.pair];
      double& limit = own_limits_[sighting.pair];
      if (measurements_->is_sure(sighting)) limit = std::max(limit, sighting.rate);
    }
    if (explanations_[i] != 1 || !measurements_->was_slowed(sighting)) continue;
    for (const int index : path(sighting.pair)) {
      SharedLink& link = links_[index];
      link.is_proven = link.is_proven || link.explains(sighting);
    }
  }
}

std::vector<int> LinkModel::path(RankPair pair) const {
  std::vector<int> crossed{nic_out(pair.from), nic_in(pair.to)};
  for (int index = nic_out(measurements_->hosts()); index < count_of(links_); ++index) {
    if (links_[index].carries(pair)) crossed.push_back(index);
  }
  return crossed;
}

double LinkModel::allowed_rate(RankPair pair, int apart_from) const {
  double least = kUnlimited;
  for (const int index : path(pair)) {
    if (index != apart_from && links_[index].rate > 0) least = std::min(least, links_[index].rate);
  }
  return least;
}

bool LinkModel::is_cleared(RankPair pair) const {
  return measurements_->best_rate[pair] >= kSlowPair * allowed_rate(pair);
}

}  // namespace graft::inference
