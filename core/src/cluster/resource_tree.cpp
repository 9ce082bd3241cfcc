#include "core/src/cluster/resource_tree.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>

namespace graft {
namespace {

/// A new level starts below a gap of this ratio, or once a level would span more than the other.
constexpr double kLevelGap = 2.2;
constexpr double kLevelSpan = 6;
/// Merges whose power is within this ratio count as equally light.
constexpr double kPowerNoise = 1.15;

double both_ways(const Network& network, int a, int b) {
  return std::min(network.bandwidth(a, b), network.bandwidth(b, a));
}

/// The least bandwidth of each level, fastest level first.
std::vector<double> level_floors(const Network& network, std::span<const int> ranks) {
  std::vector<double> rates;
  for (const int a : ranks) {
    for (const int b : ranks) {
      if (a < b) rates.push_back(both_ways(network, a, b));
    }
  }

  std::ranges::sort(rates, std::greater());
  std::vector<double> floors;
  double top = 0;
  for (const double rate : rates) {
    if (floors.empty() || rate * kLevelGap < floors.back() || rate * kLevelSpan < top) floors.push_back(top = rate);
    floors.back() = rate;
  }
  return floors;
}

struct Merge {
  std::size_t first = 0;
  std::size_t second = 0;
  double power = 0;
  double bandwidth = 0;
};

std::vector<Merge> possible_merges(const std::vector<Group>& groups, const Network& network, double floor) {
  std::vector<Merge> merges;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (std::size_t j = i + 1; j < groups.size(); ++j) {
      double best = 0;
      for (const int a : groups[i].ranks) {
        for (const int b : groups[j].ranks) best = std::max(best, both_ways(network, a, b));
      }
      if (best >= floor) merges.push_back({i, j, groups[i].power + groups[j].power, best});
    }
  }
  return merges;
}

/// Picks the lightest merge. In a tie, it picks the one whose group has the fewest other partners.
Merge choose(const std::vector<Merge>& merges, std::size_t groups) {
  std::vector<int> partners(groups);
  for (const Merge& merge : merges) {
    ++partners[merge.first];
    ++partners[merge.second];
  }
  const double lightest = std::ranges::min(merges, {}, &Merge::power).power;
  return std::ranges::min(merges, {}, [&](const Merge& merge) {
    return std::tuple(merge.power > lightest * kPowerNoise, std::min(partners[merge.first], partners[merge.second]),
                      merge.power);
  });
}

/// A fabric's levels are its hosts, segments and pods, even where the rates are equal: their links are shared by ever
/// more ranks. `ranks` are in the order of their segments, and are halved between the widest parts that they span.
Group halve_fabric(const Network& network, std::span<const double> power, std::span<const int> ranks) {
  if (ranks.size() == 1) return {{ranks.front()}, power[ranks.front()]};
  const auto level_between = [&](std::size_t first, std::size_t second) {
    const FabricMap::Place& a = network.fabric()->place(ranks[first]);
    const FabricMap::Place& b = network.fabric()->place(ranks[second]);
    return (a.host != b.host ? 1 : 0) + (a.segment != b.segment ? 1 : 0) + (a.pod != b.pod ? 1 : 0);
  };

  const std::size_t cut = std::ranges::max(std::views::iota(std::size_t{1}, ranks.size()), {}, [&](std::size_t at) {
    return std::pair(level_between(at - 1, at), std::min(at, ranks.size() - at));
  });
  Group group{.bandwidth = network.bandwidth(ranks.front(), ranks[cut]), .level = level_between(cut - 1, cut)};
  group.children.push_back(halve_fabric(network, power, ranks.first(cut)));
  group.children.push_back(halve_fabric(network, power, ranks.subspan(cut)));
  group.power = group.children[0].power + group.children[1].power;
  std::ranges::merge(group.children[0].ranks, group.children[1].ranks, std::back_inserter(group.ranks));
  return group;
}

Group absorb(const Group& tree, const std::function<bool(const Group& parent, const Group& child)>& joins) {
  Group result{tree.ranks, tree.power, tree.bandwidth, tree.level};
  for (const Group& child : tree.children) {
    Group part = absorb(child, joins);
    if (!part.children.empty() && joins(tree, child)) {
      std::ranges::move(part.children, std::back_inserter(result.children));
    } else {
      result.children.push_back(std::move(part));
    }
  }
  std::ranges::sort(result.children, {}, &Group::ranks);
  return result;
}

void describe(const Group& group, const Cluster& cluster, const std::string& indent, std::string& text) {
  if (group.children.empty()) {
    const RankSpec& rank = cluster.ranks[group.ranks.front()];
    text += fmt::format("rank {}{}{}: {:.1f} GFLOP/s, {:.1f} GB/s aggregating\n", group.ranks.front(),
                        rank.host.empty() ? "" : " on " + rank.host, rank.device == DeviceKind::cpu ? "" : " (GPU)",
                        rank.dense_flops / 1e9, rank.aggregate_bytes / 1e9);
    return;
  }

  // One part of a large group stands for all its parts.
  constexpr std::size_t kMostListed = 32;
  const bool is_large = group.ranks.size() > kMostListed;
  text += fmt::format(
      "{}, joined at {:.0f} Mbit/s\n",
      is_large ? fmt::format("{} ranks", group.ranks.size()) : fmt::format("ranks {}", fmt::join(group.ranks, " ")),
      group.bandwidth / kBytesPerMbit);
  for (const Group& child : group.children) {
    if (is_large && &child != group.children.data()) {
      text += fmt::format("{}`- and {} more\n", indent, group.children.size() - 1);
      return;
    }
    const bool last = &child == &group.children.back();
    text += indent + (last ? "`- " : "|- ");
    describe(child, cluster, indent + (last ? "   " : "|  "), text);
  }
}

}  // namespace

Group build_resource_tree(const Network& network, std::span<const double> power, std::span<const int> ranks) {
  if (const FabricMap* fabric = network.fabric()) {
    std::vector<int> by_segment(ranks.begin(), ranks.end());
    std::ranges::stable_sort(by_segment, {}, [&](int rank) { return fabric->place(rank).segment; });
    return halve_fabric(network, power, by_segment);
  }

  std::vector<Group> groups;
  for (const int rank : ranks) groups.push_back({{rank}, power[rank]});
  for (int level = 0; const double floor : level_floors(network, ranks)) {
    for (std::vector<Merge> merges; !(merges = possible_merges(groups, network, floor)).empty();) {
      const Merge merge = choose(merges, groups.size());
      Group parent{{}, merge.power, merge.bandwidth, level};
      std::ranges::merge(groups[merge.first].ranks, groups[merge.second].ranks, std::back_inserter(parent.ranks));
      parent.children.push_back(std::move(groups[merge.first]));
      parent.children.push_back(std::move(groups[merge.second]));
      groups[merge.first] = std::move(parent);
      groups.erase(groups.begin() + static_cast<std::ptrdiff_t>(merge.second));
    }
    ++level;
  }
  return std::move(groups.front());
}

Group merge_levels(const Group& tree) {
  return absorb(tree, [](const Group& parent, const Group& child) { return parent.level == child.level; });
}

Group flatten(const Group& tree) {
  return absorb(tree, [](const Group&, const Group&) { return true; });
}

std::string describe(const Group& tree, const Cluster& cluster) {
  std::string text;
  describe(merge_levels(tree), cluster, "", text);
  return text;
}

}  // namespace graft
