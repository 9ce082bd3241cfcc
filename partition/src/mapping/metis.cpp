#include "partition/src/mapping/metis.hpp"

#include <fcntl.h>
#include <metis.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "partition/src/mapping/coarsening.hpp"

namespace graft {
namespace {

/// METIS can crash on graphs with only a few vertices for each part.
constexpr Index kLeastVerticesPerPart = 8;
/// A part may exceed its share by this much of the whole before the result counts as failed.
constexpr double kWorstImbalance = 0.1;

/// Keeps METIS's side effects on the process inside one scope.
class ProcessGuard {
 public:
  ProcessGuard() : previous_random_(initstate(1, random_state_.data(), random_state_.size())) {
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &handlers_[i]);
    std::fflush(stdout);
    const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, STDOUT_FILENO);
    close(null);
  }

  ProcessGuard(const ProcessGuard&) = delete;
  ProcessGuard& operator=(const ProcessGuard&) = delete;
  ~ProcessGuard() {
    std::fflush(stdout);
    dup2(stdout_, STDOUT_FILENO);
    close(stdout_);
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &handlers_[i], nullptr);
    setstate(previous_random_);
  }

 private:
  static constexpr std::array kSignals{SIGABRT, SIGTERM};
  std::array<struct sigaction, kSignals.size()> handlers_{};
  alignas(std::int32_t) std::array<char, 128> random_state_{};
  char* previous_random_;
  int stdout_ = dup(STDOUT_FILENO);
};

/// Consecutive vertices for each part. The planner orders vertices by community, so this is a fair cut too.
std::vector<int> cut_in_order(std::span<const double> weights, std::span<const double> shares) {
  std::vector<int> parts;
  std::size_t part = 0;
  double room = shares.front();
  for (const double weight : weights) {
    while (room < weight / 2 && part + 1 < shares.size()) room += shares[++part];
    room -= weight;
    parts.push_back(static_cast<int>(part));
  }
  return parts;
}

bool is_balanced(std::span<const int> parts, std::span<const double> weights, std::span<const double> shares) {
  std::vector<double> held(shares.size());
  for (std::size_t vertex = 0; vertex < parts.size(); ++vertex) held[parts[vertex]] += weights[vertex];
  return std::ranges::equal(held, shares,
                            [](double has, double share) { return has > 0 && has < share + kWorstImbalance; });
}

/// METIS takes whole numbers, whose sum must fit its own. A coarse graph's weights count the edges that they stand for.
std::vector<idx_t> weigh_edges(const Csr& graph, CutGoal goal) {
  constexpr double kMostSum = 1 << 29;
  std::vector<idx_t> weights;
  if (!graph.weights.empty()) {
    const double scale = std::min(1.0, kMostSum / std::reduce(graph.weights.begin(), graph.weights.end(), 1.0));
    weights.reserve(graph.weights.size());
    for (const float weight : graph.weights) weights.push_back(std::max<idx_t>(1, static_cast<idx_t>(weight * scale)));
  } else if (goal == CutGoal::cover) {
    const auto whole_row = static_cast<idx_t>(std::min(1000.0, kMostSum / graph.rows()));
    weights.reserve(graph.columns.size());
    for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
      for (const Index other : graph[vertex])
        weights.push_back(1 + (whole_row / std::max(graph.degree(vertex), graph.degree(other))));
    }
  }
  return weights;
}

/// Empty if METIS fails. Weights and shares each sum to 1, and are positive.
std::vector<int> call_metis(const Csr& graph, std::span<const double> weights, std::span<const double> shares,
                            CutGoal goal) {
  if (std::cmp_greater(graph.entries(), std::numeric_limits<idx_t>::max())) return {};
  const double weight_sum = std::min(64.0 * graph.rows(), 1.0 * (1 << 28));
  std::vector<idx_t> offsets(graph.offsets.begin(), graph.offsets.end());
  std::vector<idx_t> columns(graph.columns.begin(), graph.columns.end());
  std::vector<idx_t> whole_weights;
  for (const double weight : weights) whole_weights.push_back(1 + static_cast<idx_t>(weight * weight_sum));
  std::vector<idx_t> edge_weights = weigh_edges(graph, goal);
  std::vector<real_t> targets(shares.begin(), shares.end());
  std::array<idx_t, METIS_NOPTIONS> options{};
  METIS_SetDefaultOptions(options.data());
  options[METIS_OPTION_SEED] = 1;

  idx_t vertices = graph.rows();
  idx_t constraints = 1;
  idx_t count = count_of(shares);
  idx_t cut = 0;
  std::vector<idx_t> parts(vertices);
  const ProcessGuard guard;
  const int status = METIS_PartGraphKway(&vertices, &constraints, offsets.data(), columns.data(), whole_weights.data(),
                                         nullptr, edge_weights.empty() ? nullptr : edge_weights.data(), &count,
                                         targets.data(), nullptr, options.data(), &cut, parts.data());
  if (status == METIS_ERROR_MEMORY) throw std::bad_alloc();
  // It also traps SIGTERM, and must not swallow that.
  if (status == METIS_ERROR)
    throw std::runtime_error("METIS was interrupted, or failed; plan.parts can give a cut in its place");
  return status == METIS_OK ? std::vector<int>(parts.begin(), parts.end()) : std::vector<int>();
}

/// As `call_metis`, through as many coarser graphs as it takes.
std::vector<int> cut_by_levels(const Csr& graph, std::span<const double> weights, std::span<const double> shares,
                               std::int64_t coarsen_edges, CutGoal goal) {
  constexpr double kLeastRunsPerPart = 64;
  const auto size = static_cast<double>(std::max<std::int64_t>(graph.entries(), 4 * std::int64_t{graph.rows()}));
  const double merged = std::clamp(4 * size / static_cast<double>(coarsen_edges), 4.0, 256.0);
  const double heaviest = std::min(merged / graph.rows(), 1 / (kLeastRunsPerPart * count_of(shares)));
  // Runs of four times the mean weight about halve the graph, so the levels end.
  if (size <= static_cast<double>(coarsen_edges) || heaviest * graph.rows() < 3.9)
    return graph.entries() > 0 ? call_metis(graph, weights, shares, goal) : std::vector<int>();

  const Coarse coarse = coarsen(graph, weights, heaviest);
  const std::vector<int> coarse_parts = cut_by_levels(coarse.graph, coarse.weights, shares, coarsen_edges, goal);
  if (coarse_parts.empty()) return {};
  std::vector<int> parts(weights.size());
  std::ranges::transform(coarse.vertex_of, parts.begin(), [&](Index vertex) { return coarse_parts[vertex]; });
  refine_parts(graph, weights, shares, parts);
  return parts;
}

std::vector<double> normalized(std::vector<double> values) {
  const double sum = std::reduce(values.begin(), values.end());
  for (double& value : values) value = sum > 0 ? value / sum : 1.0 / static_cast<double>(values.size());
  return values;
}

}  // namespace

std::vector<int> cut_graph(const Csr& graph, std::span<const double> weights, std::span<const double> shares,
                           std::int64_t coarsen_edges, CutGoal goal) {
  const std::vector<double> all_shares = normalized({shares.begin(), shares.end()});
  std::vector<int> used;
  std::vector<double> used_shares;
  for (int part = 0; part < count_of(shares); ++part) {
    if (all_shares[part] <= 0) continue;
    used.push_back(part);
    used_shares.push_back(all_shares[part]);
  }

  const std::vector<double> unit_weights = normalized({weights.begin(), weights.end()});
  std::vector<int> parts;
  if (used.size() > 1 && graph.rows() >= kLeastVerticesPerPart * count_of(used)) {
    parts = cut_by_levels(graph, unit_weights, used_shares, coarsen_edges, goal);
  }
  if (!is_balanced(parts, unit_weights, used_shares)) parts = cut_in_order(unit_weights, used_shares);
  for (int& part : parts) part = used[part];
  return parts;
}

std::string metis_version() {
  return fmt::format("METIS {}.{}.{}, {}-bit", METIS_VER_MAJOR, METIS_VER_MINOR, METIS_VER_SUBMINOR, IDXTYPEWIDTH);
}

}  // namespace graft
