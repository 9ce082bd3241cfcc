#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/src/config/config_file.hpp"
#include "core/src/io/safetensors.hpp"
#include "runtime/src/output/results.hpp"

namespace graft {

/// Adam's, for one parameter. It is empty until the parameter has had a gradient.
struct Moments {
  std::int64_t steps = 0;
  std::vector<float> mean;
  std::vector<float> square;
};

void fields(auto& archive, MaybeConst<Moments> auto& self) { archive(self.steps, self.mean, self.square); }

/// What the ranks need to go on, on any plan. Dropout and the learning rate follow from the epoch and the settings.
struct TrainingState {
  std::int64_t epoch = 0;    // the last whole one
  std::int64_t updates = 0;  // so far; 0 stands for those of the whole epochs
  std::vector<NamedTensor> weights;
  std::vector<Moments> moments;  // by parameter
  std::vector<NamedTensor> best_weights;
  std::string own_state;        // what a program with its own optimizer or loop keeps
  std::uint64_t rows_hash = 0;  // of the file of learned rows that goes with it; 0 if there is none
};

void fields(auto& archive, MaybeConst<TrainingState> auto& self) {
  archive(self.epoch, self.updates, self.weights, self.moments, self.best_weights, self.own_state, self.rows_hash);
}

struct Checkpoint {
  std::map<std::string, std::string> settings;  // from `in_brief`
  std::map<std::string, std::string> dataset;   // from `fingerprint`
  History history;  // with the last epoch alone, since metrics.jsonl has the others; version 1 has all
  TrainingState state;
};

}  // namespace graft
