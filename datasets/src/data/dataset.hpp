#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/src/config/dataset_options.hpp"
#include "core/src/graph/csr.hpp"
#include "core/src/graph/split.hpp"
#include "core/src/util/archive.hpp"
#include "datasets/src/data/data_schema.hpp"
#include "datasets/src/data/edge_list.hpp"
#include "datasets/src/data/features.hpp"
#include "datasets/src/data/links.hpp"
#include "datasets/src/data/reading_log.hpp"

namespace graft {

/// What each row of labels is about: a vertex or a pair, and maybe a time.
struct Subjects {
  std::vector<Index> vertices;  // or the pairs' sources
  std::vector<Index> targets;   // empty unless they are pairs
  std::vector<double> times;    // empty if they have none

  Index size() const { return count_of(vertices); }
};

/// What every rank knows of the moments of dated labels.
struct MomentInfo {
  std::vector<double> of_training;  // in rising order
  std::vector<std::int64_t> sizes;  // the training labels of each
  std::int64_t subjects = 0;        // the different vertices or pairs among those
  double share_of_edges = 1;        // that a training label sees, on average
  double latest = 0;                // the time of the latest row
};

void fields(auto& archive, MaybeConst<MomentInfo> auto& self) {
  archive(self.of_training, self.sizes, self.subjects, self.share_of_edges, self.latest);
}

/// What every rank knows about the dataset.
struct DatasetInfo {
  std::int64_t vertices = 0;
  std::int64_t edges = 0;
  std::int64_t last_source = -1;  // the highest vertex that an edge leaves
  std::int64_t last_target = -1;
  bool weighted = false;
  bool one_way = false;  // so few edges have their reverse that it may be an undirected graph, stored one way
  bool edge_features_are_flat = false;  // they are an array of one dimension, as a PyG model may expect
  bool labels_are_on_edges = false;     // an edge joins an undated pair that is trained on
  bool edges_may_tell_labels = false;   // of pairs: by their weights, features or relations
  bool links_follow_time = false;       // a training pass of a link task has only the edges before its pairs
  DataSchema schema;
  FeatureInfo features;
  MomentInfo moments;
  std::vector<NegativesInfo> negatives;  // of a link task, by Split
  std::vector<std::int64_t> candidates;  // for a link's target, by its AllowedEnds
  double pairs_to_rank = 0;              // if each held-out source is scored with all its candidates
  std::vector<std::int64_t> type_sizes;
  std::vector<std::int64_t> relation_sizes;
  std::vector<std::int64_t> split_sizes;   // by Split
  std::vector<std::int64_t> split_labels;  // by Split: its label values that are not NaN
  /// By Split and output: the vertices that have this class, and those of which it is known whether they have it.
  std::vector<std::vector<std::int64_t>> class_sizes;
  std::vector<std::vector<std::int64_t>> class_labelled;

  /// Whether the passes of any purpose may leave out some edges, to keep a label from what it must not see.
  bool hides_edges() const { return schema.times.is_dated || labels_are_on_edges; }
  bool has_history() const { return schema.times.is_dated || links_follow_time; }
  /// Each relation's share of the edges. An untyped graph has one relation.
  std::vector<double> relation_shares() const;
  /// The label values of one vertex.
  std::int64_t label_width() const { return schema.task == LabelKind::multiclass ? 1 : schema.outputs; }
};

void fields(auto& archive, MaybeConst<DatasetInfo> auto& self) {
  archive(self.vertices, self.edges, self.last_source, self.last_target, self.weighted, self.one_way,
          self.edge_features_are_flat, self.labels_are_on_edges, self.edges_may_tell_labels, self.links_follow_time,
          self.schema, self.features, self.moments, self.negatives, self.candidates, self.pairs_to_rank,
          self.type_sizes, self.relation_sizes, self.split_sizes, self.split_labels, self.class_sizes,
          self.class_labelled);
}

/// What the files of a graph to predict on say about its vertices, to be shown beside the predictions.
struct PredictionContext {
  DataSchema schema;              // of these labels, whose classes need not be the model's
  std::vector<float> labels;      // as a Dataset's; empty without labels
  std::vector<SplitBits> splits;  // empty if they are not known
  std::vector<Index> vertices;    // that are asked for; empty unless predict.vertices is set
  std::vector<Pair> pairs;        // that a link model is to score
  Subjects subjects;              // of the rows that are written, if the labels have any
  /// The only vertices whose outputs are needed for those two; empty if all are.
  std::vector<Index> needed;
  GraphTypes types;
  std::vector<Index> vertex_types;
};

/// Everything but the features' values, which stay in their file.
struct Dataset {
  DatasetInfo info;
  std::string format;
  Csr graph;                        // sorted, and without repeated edges
  std::int64_t repeated_edges = 0;  // among those stored, and their reverses if the options add them
  std::vector<float> labels;        // label_width() in each row; NaN is unlabelled. Empty without labels
  std::vector<SplitBits> splits;    // no bits for an unlabelled row
  Subjects subjects;                // of those rows, if the schema has any
  bool split_is_drawn = false;
  std::vector<std::string> ids;    // the user's; empty if they count from 0
  bool ids_are_positions = false;  // the files name no vertex, so a vertex is known only by its row
  std::shared_ptr<FeatureSource> features;
  std::shared_ptr<FeatureSource> edge_features;  // a row for each stored edge; null if there are none
  EdgeList stored_edges;                         // only beside those
  PredictionContext prediction_context;          // only for a prediction
  Links links;
  std::vector<Index> vertex_types;                    // empty if they have none
  RelationEdges relations;                            // likewise; `graph` has the ends of these edges
  std::shared_ptr<const SeenInTraining> seen_before;  // by the weights that it is read for; may be null
  std::vector<Choice> choices;
  // These are for a dated schema, under which `graph` has the ends of the edges of all times and no weights; and for
  // links that follow time.
  std::vector<double> vertex_times;
  EdgeHistory history;
  std::optional<double> end_of_fitting;  // nothing is fitted to a later row, so no held-out label depends on one

  std::string id_of(std::int64_t vertex) const { return ids.empty() ? std::to_string(vertex) : ids[vertex]; }
  Index label_rows() const { return info.schema.has_subjects() ? subjects.size() : static_cast<Index>(info.vertices); }
  /// Its vertex's id, or its pair's, and any time. `unordered` gives a pair the name of its reverse too.
  std::string name_of_label(Index row, bool unordered = false) const;
  /// That of the pass which a dated row of labels is scored in.
  double moment_of(Index row) const {
    return info.schema.times.moment_of(subjects.times[row],
                                       info.schema.labels_pairs ? kUndated : vertex_times[subjects.vertices[row]]);
  }
};

/// What a dataset must have for its use.
enum class Requires : std::uint8_t {
  topology,  // the graph then comes without its weights
  features,
  labels,  // and features
};

/// Hashes of all that training depends on, under names for a person.
std::map<std::string, std::string> fingerprint(const Dataset& dataset);
/// Its part "labels", if vertices that are in no split had the label `unused` in place of none.
std::string fingerprint_of_labels(const Dataset& dataset, float unused);

/// 0 if it has none.
std::uint64_t hash_of_relations(const Dataset& dataset);

/// A hash of which rows are in which split, and of what they are about.
std::uint64_t hash_of_split_rows(const Dataset& dataset);

/// A hash of a link task's pairs, in their order.
std::uint64_t hash_of_links(const Links& links);

/// A hash of which id is in which split, for any order of the vertices. It is never 0.
std::uint64_t split_hash(const Dataset& dataset);

/// What SeenInTraining knows a row's label by.
unsigned label_hash(const Dataset& dataset, Index row);

/// What SeenInTraining also knows a vertex without an id by, since its position may change: its features and its label.
/// It is 0 for one that is in no split, or is not the only such. Empty if the vertices have ids, or no features.
std::vector<std::uint64_t> hash_unnamed_vertices(const Dataset& dataset);

/// What SeenInTraining knows a pair by.
class PairHasher {
 public:
  explicit PairHasher(const Dataset& dataset);
  std::uint64_t operator()(Pair pair) const;

 private:
  std::vector<std::uint64_t> vertices_;
  std::vector<std::uint64_t> relations_;  // empty if the pairs have none
};

/// All that weights have seen, once they are trained on this dataset too.
std::shared_ptr<const SeenInTraining> seen_after_training(const Dataset& dataset);

/// A row of edge features for each entry of the graph. An edge that is stored several times gets their mean.
std::vector<float> merge_edge_features(const Dataset& dataset);

/// The share of the edges, loops aside, whose reverse is an edge too; 1 if there are none. With a `stride`, of a
/// sample.
double reciprocity(const Csr& graph, std::int64_t stride = 1);

}  // namespace graft
