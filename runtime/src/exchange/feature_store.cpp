#include "runtime/src/exchange/feature_store.hpp"

#include <algorithm>
#include <numeric>

#include "comm/src/transport/control.hpp"
#include "core/src/kernels/aggregate.hpp"

namespace graft {
namespace {

/// Rows of features on their way to a rank. If most are zeros, it has the others alone, and their positions.
struct FeatureBatch {
  std::int64_t rows = 0;
  std::vector<Index> positions;
  std::vector<float> values;
};

void fields(auto& archive, MaybeConst<FeatureBatch> auto& self) { archive(self.rows, self.positions, self.values); }

/// Collective: feeds each rank's sink the features of the sorted vertices that it asks for.
class FeatureReader {
 public:
  FeatureReader(Transport& transport, FeatureSource* source, const FeatureInfo& info)
      : transport_(&transport),
        source_(source),
        info_(&info),
        has_file_(all_gather(transport, source != nullptr ? 1 : 0)) {}

  void operator()(const std::vector<GlobalId>& vertices, const FeatureSink& sink) const {
    agree(*transport_, [&] {
      if (source_ != nullptr) read_features(*source_, *info_, vertices, sink);
    });
    if (source_ == nullptr) request(vertices, sink);
    for (const Rank peer : ranks_between(1, transport_->size())) {
      if (transport_->rank() == kFirstRank && has_file_[peer] == 0) serve(peer);
    }
  }

 private:
  bool sends_sparse() const { return info_->density < 0.5; }

  void request(const std::vector<GlobalId>& vertices, const FeatureSink& sink) const {
    send_bytes(*transport_, kFirstRank, serialize(vertices));
    for (Index first = 0; first < count_of(vertices);) {
      auto batch = receive_value<FeatureBatch>(*transport_, kFirstRank);
      if (sends_sparse()) {
        const std::vector<float> nonzeros = std::exchange(batch.values, std::vector<float>(batch.rows * info_->width));
        for (std::size_t i = 0; i < nonzeros.size(); ++i) batch.values[batch.positions[i]] = nonzeros[i];
      }
      sink(first, {batch.values.data(), batch.rows, info_->width});
      first += static_cast<Index>(batch.rows);
      send_bytes(*transport_, kFirstRank, "");
    }
  }

  /// It stays one batch ahead of the peer's answers, or MPI would buffer a stream of small ones for a slow peer.
  void serve(Rank peer) const {
    bool is_ahead = false;
    read_features(*source_, *info_, receive_value<std::vector<GlobalId>>(*transport_, peer),
                  [&](Index, ConstMatrix rows) {
                    FeatureBatch batch{rows.rows};
                    if (!sends_sparse()) batch.values.assign(rows.data, rows.row(rows.rows));
                    for (Index at = 0; sends_sparse() && at < rows.rows * rows.width; ++at) {
                      if (rows.data[at] == 0) continue;
                      batch.positions.push_back(at);
                      batch.values.push_back(rows.data[at]);
                    }
                    send_bytes(*transport_, peer, serialize(batch));
                    if (std::exchange(is_ahead, true)) receive_bytes(*transport_, peer);
                  });
    if (is_ahead) receive_bytes(*transport_, peer);
  }

  Transport* transport_;
  FeatureSource* source_;
  const FeatureInfo* info_;
  std::vector<int> has_file_;
};

void load_dense(const FeatureReader& read, const std::vector<GlobalId>& sorted, std::span<const Index> row_of,
                FeatureStore& store) {
  store.dense = make_buffer<float>(sorted.size() * store.width);
  const Matrix out{store.dense.get(), std::ssize(sorted), store.width};
  read(sorted, [&](Index first, ConstMatrix rows) {
    for (Index i = 0; i < rows.rows; ++i) std::copy_n(rows.row(i), rows.width, out.row(row_of[first + i]));
  });
}

void load_sparse(const FeatureReader& read, const std::vector<GlobalId>& sorted, std::span<const Index> row_of,
                 FeatureStore& store) {
  Csr arrived;
  std::vector<float> values;
  read(sorted, [&](Index, ConstMatrix rows) {
    for (Index i = 0; i < rows.rows; ++i) {
      for (Index column = 0; column < rows.width; ++column) {
        if (rows.row(i)[column] == 0) continue;
        arrived.columns.push_back(column);
        values.push_back(rows.row(i)[column]);
      }
      arrived.end_row();
    }
  });

  store.pattern = build_csr(arrived.rows(), [&](const auto& emit) {
    for (Index i = 0; i < arrived.rows(); ++i) {
      for (const Index column : arrived[i]) emit(row_of[i], column);
    }
  });
  store.sparse.resize(values.size());
  for (Index i = 0; i < arrived.rows(); ++i) {
    std::copy_n(values.begin() + arrived.offsets[i], arrived.degree(i),
                store.sparse.begin() + store.pattern.offsets[row_of[i]]);
  }
}

Buffer<float> precompute_aggregation(const FeatureReader& read, const PrecomputedAggregation& precomputed,
                                     Weighting weighting, const FeatureStore& store) {
  const std::int64_t width = store.width;
  const Index targets = count_of(precomputed.degrees.counts);
  Buffer<float> sums = make_buffer<float>(targets * width);
  const Matrix out{sums.get(), targets, width};
  const std::vector<float> source_scale = source_scales(weighting, precomputed.source_degrees);
  const std::vector<float> target_scale = target_scales(weighting, precomputed.degrees);
  if (precomputed.held.rows() == 0) {
    std::ranges::fill(out.values(), 0.0F);
  } else {
    aggregate({.edges = &precomputed.held,
               .in = {store.dense.get(), targets, width},
               .out = out,
               .source_scale = source_scales(weighting, precomputed.degrees),
               .target_scale = target_scale});
  }
  read(precomputed.sources, [&](Index first, ConstMatrix rows) {
    const Csr edges = transpose(precomputed.targets, targets, first, first + static_cast<Index>(rows.rows));
    aggregate({.edges = &edges,
               .in = rows,
               .out = out,
               .source_scale = std::span(source_scale).subspan(source_scale.empty() ? 0 : first),
               .target_scale = target_scale,
               .base = out,
               .weighted = uses_weights(weighting)});
  });
  return sums;
}

}  // namespace

void stream_rows(Transport& transport, FeatureSource* source, const FeatureInfo& info,
                 const std::vector<GlobalId>& vertices, const FeatureSink& sink) {
  FeatureReader(transport, source, info)(vertices, sink);
}

FeatureStore load_features(Transport& transport, FeatureSource* source, const FeatureInfo& info, const Shard& shard,
                           const FeatureNeeds& needs) {
  const FeatureReader read(transport, source, info);
  FeatureStore store{needs.form, info.width};
  std::vector<Index> row_of(shard.vertices.size());
  std::iota(row_of.begin(), row_of.end(), 0);
  std::ranges::sort(row_of, {}, [&](Index row) { return shard.vertices[row]; });
  std::vector<GlobalId> sorted = shard.vertices;
  std::ranges::sort(sorted);
  if (needs.form == FeatureNeeds::kDense || shard.precomputed.held.rows() > 0) {
    load_dense(read, sorted, row_of, store);
  } else if (!needs.precomputed.empty()) {
    read({}, {});  // beside the ranks that do hold rows for the first hop
  }
  if (needs.form == FeatureNeeds::kSparse) load_sparse(read, sorted, row_of, store);
  for (const Weighting weighting : needs.precomputed)
    store.precomputed[weighting] = precompute_aggregation(read, shard.precomputed, weighting, store);
  if (needs.form != FeatureNeeds::kDense) store.dense.reset();
  return store;
}

}  // namespace graft
