#include "runtime/src/output/checkpoint_format.hpp"

#include <graft/core/error.hpp>

#include "core/src/util/hash.hpp"
#include "core/src/util/stored.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

constexpr std::uint64_t kCheckpointVersion = 4;

/// Version 3 has this among its settings, where a file of learned rows belongs to the checkpoint.
constexpr const char* kRowsHash = "(hash of the learned rows)";

// After these, version 3 has the program's own state, and version 4 also the number of updates and the hash of the
// learned rows. A change to any of them needs a new version, and a reader for the old one.

struct StoredFigure {
  std::string name;
  double value = 0;

  friend void fields(auto& archive, MaybeConst<StoredFigure> auto& self) { archive(self.name, self.value); }
  void pair_with(auto move, auto& live) {
    move(name, live.name);
    move(value, live.value);
  }
};

struct StoredEpoch {
  std::int64_t epoch = 0;
  double loss = 0;
  double lr = 0;
  double train_seconds = 0;
  bool evaluated = false;
  double eval_seconds = 0;
  std::vector<StoredFigure> figures;

  friend void fields(auto& archive, MaybeConst<StoredEpoch> auto& self) {
    archive(self.epoch, self.loss, self.lr, self.train_seconds, self.evaluated, self.eval_seconds, self.figures);
  }
  void pair_with(auto move, auto& live) {
    move(epoch, live.epoch);
    move(loss, live.loss);
    move(lr, live.lr);
    move(train_seconds, live.train_seconds);
    move(evaluated, live.evaluated);
    move(eval_seconds, live.eval_seconds);
    move(figures, live.figures);
  }
};

struct StoredHistory {
  std::vector<StoredEpoch> epochs;
  StoredEpoch best;
  std::vector<std::int64_t> replans;

  friend void fields(auto& archive, MaybeConst<StoredHistory> auto& self) {
    archive(self.epochs, self.best, self.replans);
  }
  void pair_with(auto move, auto& live) {
    move(epochs, live.epochs);
    move(best, live.best);
    move(replans, live.replans);
  }
};

struct StoredTensor {
  std::string name;
  std::vector<std::int64_t> shape;
  std::vector<float> values;
  bool integer = false;

  friend void fields(auto& archive, MaybeConst<StoredTensor> auto& self) {
    archive(self.name, self.shape, self.values, self.integer);
  }
  void pair_with(auto move, auto& live) {
    move(name, live.name);
    move(shape, live.shape);
    move(values, live.values);
    move(integer, live.integer);
  }
};

struct StoredMoments {
  std::int64_t steps = 0;
  std::vector<float> mean;
  std::vector<float> square;

  friend void fields(auto& archive, MaybeConst<StoredMoments> auto& self) {
    archive(self.steps, self.mean, self.square);
  }
  void pair_with(auto move, auto& live) {
    move(steps, live.steps);
    move(mean, live.mean);
    move(square, live.square);
  }
};

struct StoredState {
  std::int64_t epoch = 0;
  std::vector<StoredTensor> weights;
  std::vector<StoredMoments> moments;
  std::vector<StoredTensor> best_weights;

  friend void fields(auto& archive, MaybeConst<StoredState> auto& self) {
    archive(self.epoch, self.weights, self.moments, self.best_weights);
  }
  void pair_with(auto move, auto& live) {
    move(epoch, live.epoch);
    move(weights, live.weights);
    move(moments, live.moments);
    move(best_weights, live.best_weights);
  }
};

struct StoredCheckpoint {
  std::map<std::string, std::string> settings;
  std::map<std::string, std::string> dataset;
  StoredHistory history;
  StoredState state;

  friend void fields(auto& archive, MaybeConst<StoredCheckpoint> auto& self) {
    archive(self.settings, self.dataset, self.history, self.state);
  }
  void pair_with(auto move, auto& live) {
    move(settings, live.settings);
    move(dataset, live.dataset);
    move(history, live.history);
    move(state, live.state);
  }
};

}  // namespace

std::string encode_checkpoint(Checkpoint checkpoint) {
  const std::string own_state = std::move(checkpoint.state.own_state);
  const std::int64_t updates = checkpoint.state.updates;
  const std::uint64_t rows_hash = checkpoint.state.rows_hash;
  const auto stored = to_stored<StoredCheckpoint>(std::move(checkpoint));
  std::string content = ArchiveWriter::write(kCheckpointVersion, stored, own_state, updates, rows_hash);
  content.insert(0, std::string(kCheckpointMagic) + serialize(hash_of(content)));
  return content;
}

/// The checksum covers the version, so damage is never taken for a later format.
std::optional<Checkpoint> decode_checkpoint(std::string_view file, const std::filesystem::path& path) {
  if (!file.starts_with(kCheckpointMagic) || file.size() < kCheckpointMagic.size() + (2 * sizeof(std::uint64_t)))
    return {};
  const std::string_view checksum = file.substr(kCheckpointMagic.size());
  const std::string_view content = checksum.substr(sizeof(std::uint64_t));
  if (deserialize<std::uint64_t>(checksum) != hash_of(content)) return {};

  const auto version = deserialize<std::uint64_t>(content);
  if (version > kCheckpointVersion)
    throw InputError({path}, later_format_text(std::to_string(version), kCheckpointVersion));
  StoredCheckpoint stored;
  ArchiveReader reader(content.substr(sizeof(std::uint64_t)));
  reader(stored);
  auto checkpoint = from_stored<Checkpoint>(std::move(stored));
  TrainingState& state = checkpoint.state;
  if (version >= 3) reader(state.own_state);
  if (version >= 4) reader(state.updates, state.rows_hash);
  if (const auto rows_hash = checkpoint.settings.extract(kRowsHash)) state.rows_hash = std::stoull(rows_hash.mapped());
  // A session of version 3 recorded no epoch, and counted each update as one.
  if (version < 4 && checkpoint.history.epochs.empty()) state.updates = state.epoch;
  return checkpoint;
}

}  // namespace graft
