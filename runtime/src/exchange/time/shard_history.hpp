#pragma once

#include <span>
#include <vector>

#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/shard.hpp"

namespace graft {

/// What one rank knows of a dated graph, from which it can tell how its part was at any moment. A *row* here is a
/// vertex of the shard, or after those a target that the rank forms partial sums for.
struct ShardHistory {
  TimeSchema schema;
  std::int64_t recency = 0;  // as model.recency
  bool weighs_edges = false;
  std::vector<GlobalId> vertices;    // by row; those after the shard's are sorted
  std::vector<double> vertex_times;  // by vertex of the shard
  std::vector<Index> types;          // likewise; empty unless they have their own columns
  EdgeHistory in;                    // by row
  EdgeHistory out;                   // by vertex of the shard, if the model reads the degrees
  std::int64_t edge_width = 0;       // these two if it reads the edges' features
  std::vector<float> edge_features;  // by edge of `in`

  struct Degree {
    Index count = 0;
    float weight = 0;
  };

  Index row_of_summed(GlobalId target) const;
  /// The first of a row's bundles of one relation or of all, and the one after the last.
  std::pair<Index, Index> bundles_of(Index row, Index relation) const;

  /// The dataset's, which falls with its age as the recency says.
  float weight_at(const EdgeHistory& edges, std::int64_t edge, double moment) const {
    constexpr double kRecentShare = 1.0 / 16;  // of the typical age
    float weight = edges.weight(edge);
    if (recency == 0 || edges.times[edge] == kUndated) return weight;
    const float freshness = freshness_of(moment - edges.times[edge], kRecentShare * schema.typical_age);
    for (std::int64_t power = 0; power < recency; ++power) weight *= freshness;
    return weight;
  }
  /// That of the vertex's latest own loop, or else 1.
  float weight_of_added_loop(Index row, double moment) const;
  /// Its weight is 0 unless it `weighs_edges`.
  Degree degree_at(Index row, SelfLoops loops, double moment) const;
  /// The same of one bundle, with its loops as they are.
  Degree degree_of_bundle(Index bundle, double moment) const;
  /// The rows of a DegreeTable, for some vertices of the shard at their `moments`.
  std::vector<float> degree_table(std::span<const Index> rows, std::span<const double> moments) const;

  /// Brings what the time features of some vertices start from into the cache.
  void prefetch(std::span<const Index> rows) const;
  /// Appends those of a vertex's TimeSchema::features that are not 0 to the open row of `features`. They start at the
  /// column `first`.
  void add_time_features(Index row, double moment, Index first, Csr& features) const;
  /// Appends the features of an added self loop: the mean over the vertex's other edges.
  void add_loop_features(Index row, double moment, std::vector<float>& values) const;

 private:
  /// 1 for the age 0, and a half for the age `scale`.
  static float freshness_of(double age, double scale) { return static_cast<float>(scale / (scale + age)); }
};

void fields(auto& archive, MaybeConst<ShardHistory> auto& self) {
  archive(self.schema, self.recency, self.weighs_edges, self.vertices, self.vertex_times, self.types, self.in, self.out,
          self.edge_width, self.edge_features);
}

}  // namespace graft
