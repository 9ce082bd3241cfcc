#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <graft/core/error.hpp>

#include "core/src/config/dataset_options.hpp"
#include "core/src/graph/relation_edges.hpp"
#include "core/src/io/byte_source.hpp"

namespace graft {

/// Stands for a vertex that the dataset lacks, until `without_unknown` drops its edges.
inline constexpr Index kUnknownVertex = -1;
inline constexpr const char* kDropRemedy = "set dataset.drop_unknown=true to drop such edges";

struct Edge {
  Index source = 0;
  Index target = 0;
  float weight = 1;
  Index row = 0;          // of its features: its position in the file, which its reverse shares
  bool is_added = false;  // as the reverse of a stored edge
  Index relation = 0;

  bool has_unknown_end() const { return source == kUnknownVertex || target == kUnknownVertex; }
};

using EdgeSink = std::function<void(std::span<Edge>)>;
inline constexpr std::int64_t kEdgesPerSlice = 1 << 16;

/// The edges as they are stored. They stay on disk, and `scan` hands them out in slices as often as it is called.
struct EdgeList {
  std::string name;
  std::function<void(const EdgeSink&)> scan;
  bool weighted = false;
  bool is_typed = false;        // its edges have their relations
  bool reverses_yield = false;  // an added reverse does not count where that edge is stored too

  void for_each(const auto& visit) const {
    scan([&](std::span<Edge> slice) { std::ranges::for_each(slice, visit); });
  }
};

/// Collects the edges of a file that is slow to read twice.
class EdgeSpool {
 public:
  explicit EdgeSpool(const std::string& name) : spool_(std::make_shared<Spool>(name)) {}

  void add(const Edge& edge);
  std::int64_t size() const { return spool_->size() / kStoredBytes; }
  EdgeList list() const;

 private:
  struct Stored {
    Index source;
    Index target;
    float weight;
  };
  static constexpr std::int64_t kStoredBytes = sizeof(Stored);

  std::shared_ptr<Spool> spool_;
  bool weighted_ = false;
};

/// The same edges, with vertex v called `numbers[v]`. No numbers change nothing.
EdgeList renumber(EdgeList edges, std::vector<Index> numbers);
/// Warns of how many it drops, and throws InputError if that is all.
EdgeList without_unknown(EdgeList edges);
/// Those that `stays` accepts.
EdgeList filtered(EdgeList edges, std::function<bool(const Edge&)> stays);
/// Each edge that is no loop, and then its reverse. In a graph with so many `relations`, a reverse's comes after them
/// all, and a loop has one too.
EdgeList with_reverses(EdgeList edges, Index relations = 0);

/// The same edges, with the relation that their row has.
EdgeList with_relations(EdgeList edges, std::vector<Index> by_row);

/// The same edges after `change`.
EdgeList changed(EdgeList edges, std::function<void(Edge&)> change);

/// Whether each edge is stored as often as its reverse.
bool is_symmetric(const EdgeList& edges);
/// The same edges without the added reverses that yield to a stored edge of the `graph`, which has them all merged.
EdgeList without_yielding(EdgeList edges, const Csr& graph);

RelationEdges merge_by_relation(const EdgeList& edges, Index vertices, Index relations);

/// Refuses a vertex count that nothing in the file backs, before anything is allocated for it.
void require_plausible(std::int64_t vertices, std::int64_t edges, const Location& where);

/// Names a vertex in a message.
using VertexNamer = std::function<std::string(Index)>;

/// Throws InputError unless the edge's weight is 0 or more, and the one that it is `merged` into is finite.
void require_valid_weight(float merged, const Edge& edge, const EdgeList& edges, const VertexNamer& id_of);

struct MergedEdges {
  Csr graph;
  std::int64_t repeated = 0;
};

/// The graph, with the weights if the list has any.
MergedEdges merge_edges(const EdgeList& all, Index vertices, MergeWeights merge, const VertexNamer& id_of);

}  // namespace graft
