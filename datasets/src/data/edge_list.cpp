#include "datasets/src/data/edge_list.hpp"

#include <omp.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/src/util/hash.hpp"
#include "core/src/util/parallel.hpp"
#include "core/src/util/phase_progress.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// As `build_csr`. A file's order sends each edge to another part of memory, so each thread has its own range of the
/// targets, and fetches their places ahead.
Csr sort_by_target(const EdgeList& edges, Index vertices) {
  constexpr std::size_t kAhead = 16;
  constexpr int kMostThreads = 8;  // each looks at every edge
  Csr graph{large_vector<std::int64_t>(std::size_t{1} + vertices)};
  std::vector<std::int64_t>& next = graph.offsets;  // at the end, each row's is at the start of the row after it
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) ++next[edge.target];
  });
  std::exclusive_scan(next.begin(), next.end(), next.begin(), std::int64_t{0});
  graph.columns = large_vector<Index>(next.back());

  std::vector<std::vector<Edge>> shares(std::min(kMostThreads, omp_get_max_threads()));
  edges.scan([&](std::span<Edge> slice) {
    const auto place_share = [&](std::int64_t share) {
      const std::int64_t first = vertices * share / std::ssize(shares);
      const std::int64_t end = vertices * (share + 1) / std::ssize(shares);
      std::vector<Edge>& own = shares[share];
      own.resize(slice.size());
      std::size_t size = 0;
      for (const Edge& edge : slice) {
        own[size] = edge;
        size += (edge.target >= first ? 1 : 0) - (edge.target >= end ? 1 : 0);
      }
      for (std::size_t at = 0; at < size; ++at) {
        __builtin_prefetch(&next[own[std::min(at + (2 * kAhead), size - 1)].target]);
        __builtin_prefetch(&graph.columns[next[own[std::min(at + kAhead, size - 1)].target]], 1);
        graph.columns[next[own[at].target]++] = own[at].source;
      }
    };
    for_each_in_parallel(std::ssize(shares), graph.entries() > kEdgesPerSlice, place_share);
  });
  std::ranges::rotate(next, next.end() - 1);
  next.front() = 0;
  return graph;
}

InputError fault_of(const Edge& edge, const EdgeList& edges, const VertexNamer& id_of, const std::string& text) {
  return {{edges.name},
          fmt::format("the edge from {} to {} {}", quote(id_of(edge.source)), quote(id_of(edge.target)), text)};
}

}  // namespace

void require_valid_weight(float merged, const Edge& edge, const EdgeList& edges, const VertexNamer& id_of) {
  if (edge.weight >= 0 && !std::isinf(merged)) return;
  throw fault_of(
      edge, edges, id_of,
      fmt::format("has the weight {}; weights are finite and 0 or more, and dataset.edge_weights=false ignores them",
                  edge.weight));
}

void EdgeSpool::add(const Edge& edge) {
  weighted_ = weighted_ || (edge.weight != 1 && !edge.has_unknown_end());
  const Stored stored{edge.source, edge.target, edge.weight};
  spool_->append(std::as_bytes(std::span(&stored, 1)));
}

EdgeList EdgeSpool::list() const {
  const auto scan = [spool = spool_, count = size()](const EdgeSink& sink) {
    std::vector<Stored> stored;
    std::vector<Edge> slice;
    PhaseProgress progress("reading the edges of " + spool->name(), static_cast<double>(count));
    for (std::int64_t first = 0; first < count; first += kEdgesPerSlice) {
      progress.reach(static_cast<double>(first));
      stored.resize(std::min(kEdgesPerSlice, count - first));
      spool->read(first * kStoredBytes, std::as_writable_bytes(std::span(stored)));
      slice.resize(stored.size());
      for (std::int64_t at = 0; at < std::ssize(stored); ++at)
        slice[at] = {stored[at].source, stored[at].target, stored[at].weight, static_cast<Index>(first + at)};
      sink(slice);
    }
  };
  return {spool_->name(), scan, weighted_};
}

EdgeList changed(EdgeList edges, std::function<void(Edge&)> change) {
  edges.scan = [scan = std::move(edges.scan), apply = std::move(change)](const EdgeSink& sink) {
    scan([&](std::span<Edge> slice) {
      for (Edge& edge : slice) apply(edge);
      sink(slice);
    });
  };
  return edges;
}

EdgeList renumber(EdgeList edges, std::vector<Index> numbers) {
  if (numbers.empty()) return edges;
  return changed(std::move(edges), [moved = std::move(numbers)](Edge& edge) {
    edge.source = moved[edge.source];
    edge.target = moved[edge.target];
  });
}

EdgeList with_relations(EdgeList edges, std::vector<Index> by_row) {
  edges.is_typed = true;
  return changed(std::move(edges), [relations = std::make_shared<const std::vector<Index>>(std::move(by_row))](
                                       Edge& edge) { edge.relation = (*relations)[edge.row]; });
}

EdgeList without_unknown(EdgeList edges) {
  std::int64_t all = 0;
  std::int64_t dropped = 0;
  edges.scan([&](std::span<Edge> slice) {
    all += std::ssize(slice);
    dropped += std::ranges::count_if(slice, &Edge::has_unknown_end);
  });

  if (dropped == 0) return edges;
  if (dropped == all) {
    throw InputError({edges.name},
                     fmt::format("each of its {} edges names an unknown vertex, so dataset.drop_unknown would "
                                 "leave none; give the edges the ids that the vertices have",
                                 all));
  }
  spdlog::warn("{}: dropped {} of {} edges, which name unknown vertices", edges.name, dropped, all);

  edges.scan = [scan = std::move(edges.scan)](const EdgeSink& sink) {
    scan([&](std::span<Edge> slice) {
      sink(slice.first(slice.size() - std::ranges::remove_if(slice, &Edge::has_unknown_end).size()));
    });
  };
  return edges;
}

EdgeList filtered(EdgeList edges, std::function<bool(const Edge&)> stays) {
  edges.scan = [scan = std::move(edges.scan), accepts = std::move(stays)](const EdgeSink& sink) {
    scan([&](std::span<Edge> slice) {
      sink(slice.first(slice.size() - std::ranges::remove_if(slice, std::not_fn(std::cref(accepts))).size()));
    });
  };
  return edges;
}

EdgeList with_reverses(EdgeList edges, Index relations) {
  edges.scan = [scan = std::move(edges.scan), relations](const EdgeSink& sink) {
    std::vector<Edge> both;
    scan([&](std::span<Edge> slice) {
      both.clear();
      for (const Edge& edge : slice) {
        both.push_back(edge);
        if (edge.source != edge.target || relations > 0)
          both.push_back({edge.target, edge.source, edge.weight, edge.row, true, edge.relation + relations});
      }
      sink(both);
    });
  };
  return edges;
}

bool is_symmetric(const EdgeList& edges) {
  std::uint64_t asymmetry = 0;
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice)
      asymmetry += mix(mix(0, edge.source), edge.target) - mix(mix(0, edge.target), edge.source);
  });
  return asymmetry == 0;
}

EdgeList without_yielding(EdgeList edges, const Csr& graph) {
  if (!edges.reverses_yield) return edges;
  const auto is_stored = std::make_shared<std::vector<bool>>(graph.entries());
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      if (!edge.is_added) (*is_stored)[graph.find(edge.target, edge.source)] = true;
    }
  });
  return filtered(std::move(edges), [is_stored, &graph](const Edge& edge) {
    return !edge.is_added || !(*is_stored)[graph.find(edge.target, edge.source)];
  });
}

void require_plausible(std::int64_t vertices, std::int64_t edges, const Location& where) {
  constexpr std::int64_t kAlwaysPlausible = 1 << 20;
  constexpr std::int64_t kVerticesPerEdge = 100;
  if (vertices > 0 && vertices <= std::min<std::int64_t>(kMaxVertices, kAlwaysPlausible + (kVerticesPerEdge * edges)))
    return;
  throw InputError(where,
                   fmt::format("it claims {} vertices and holds {} edges; a graph has 1 to {} vertices, numbered "
                               "without long gaps, so check the count and the ids",
                               vertices, edges, kMaxVertices));
}

MergedEdges merge_edges(const EdgeList& all, Index vertices, MergeWeights merge, const VertexNamer& id_of) {
  Csr graph = sort_by_target(all, vertices);
  std::int64_t stored = graph.entries();
  sort_and_merge(graph);

  const bool some_yield = all.reverses_yield && stored > graph.entries();
  const EdgeList edges = some_yield ? without_yielding(all, graph) : all;
  if (some_yield) {
    stored = 0;
    edges.for_each([&](const Edge&) { ++stored; });
  }
  if (edges.weighted) {
    graph.weights.assign(graph.columns.size(), NAN);
    const bool adds = merge == MergeWeights::sum;
    const bool refuses = merge == MergeWeights::none;
    edges.for_each([&](const Edge& edge) {
      float& weight = graph.weights[graph.find(edge.target, edge.source)];
      if (refuses && !std::isnan(weight) && weight != edge.weight) {
        throw fault_of(
            edge, edges, id_of,
            fmt::format("has the weights {} and {}; set dataset.merge_weights to sum or max", weight, edge.weight));
      }
      weight = adds && !std::isnan(weight) ? weight + edge.weight : std::fmax(weight, edge.weight);
      require_valid_weight(weight, edge, edges, id_of);
    });
  }
  const std::int64_t repeated = stored - graph.entries();
  return {std::move(graph), repeated};
}

RelationEdges merge_by_relation(const EdgeList& edges, Index vertices, Index relations) {
  RelationEdges merged{.count = relations,
                       .relations = build_csr(vertices, [&](const auto& emit) {
                         edges.for_each([&](const Edge& edge) { emit(edge.target, edge.relation); });
                       })};
  sort_and_merge(merged.relations);
  if (merged.relations.entries() > kMaxVertices)
    throw InputError({edges.name},
                     fmt::format("it has over {} pairs of a target and a relation, which is the limit", kMaxVertices));

  merged.sources = build_csr(static_cast<Index>(merged.relations.entries()), [&](const auto& emit) {
    edges.for_each([&](const Edge& edge) {
      emit(static_cast<Index>(merged.relations.find(edge.target, edge.relation)), edge.source);
    });
  });
  sort_and_merge(merged.sources);
  return merged;
}

}  // namespace graft
