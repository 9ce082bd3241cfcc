#include "runtime/src/model/weights_file.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/util/hash.hpp"
#include "runtime/src/model/registry.hpp"

namespace graft {
namespace {

/// They are two keys so that damage to the name of one cannot pass for a file without notes.
constexpr const char* kNotesKey = "graft";
constexpr const char* kChecksumKey = "graft_checksum";

/// Other programs may store the same tensors in another order.
std::string checksum_of(const std::string& notes, std::span<const NamedTensor> tensors) {
  std::map<std::string_view, const NamedTensor*> by_name;
  for (const NamedTensor& tensor : tensors) by_name[tensor.name] = &tensor;
  std::uint64_t hash = hash_of(notes);
  for (const auto& [name, tensor] : by_name)
    hash = hash_of(tensor->values, hash_of(tensor->shape, hash_of(name, hash)));
  return fmt::format("{:016x}", hash);
}

}  // namespace

SavedWeights read_weights(const std::filesystem::path& path) {
  TensorFile file = read_safetensors(path);
  const auto damaged = [&] {
    return InputError({path},
                      "the file is damaged: it does not match its checksum; copy it again, or if you changed its "
                      "tensors on purpose, save them without its metadata");
  };
  const bool has_checksum = file.metadata.contains(kChecksumKey);
  if (!has_checksum && !file.metadata.contains(kNotesKey)) return {std::move(file.tensors)};
  if (has_checksum && file.metadata[kChecksumKey] != checksum_of(file.metadata[kNotesKey], file.tensors))
    throw damaged();
  WeightNotes notes = notes_from_json(file.metadata[kNotesKey], {path});
  if (notes.schema.training.is_known && !has_checksum) throw damaged();
  return {std::move(file.tensors), std::move(notes)};
}

void write_weights(const std::filesystem::path& path, SavedWeights weights) {
  const std::string notes = to_json(weights.notes);
  const std::string checksum = checksum_of(notes, weights.tensors);
  write_safetensors(path, {std::move(weights.tensors), {{kNotesKey, notes}, {kChecksumKey, checksum}}});
}

SavedWeights weights_of(const ModelOptions& model) {
  if (!model.init_from.empty()) return read_weights(model.init_from);
  if (model.given_notes.empty()) return {};
  SavedWeights own{.notes = notes_from_json(model.given_notes, {"the module"})};
  own.notes.schema.thresholds.log_odds.clear();  // its weights may have changed since they were chosen
  return own;
}

void inherit_from_weights(Config& config) {
  const WeightNotes notes = weights_of(config.model).notes;
  if (notes.schema.outputs > 0) inherit_keys(config, notes.keys, model_types());
}

}  // namespace graft
