#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/src/config/config.hpp"
#include "core/src/io/yaml_fields.hpp"

namespace graft {

/// What a key means for trained weights. Every key must state one, and weights record all but those of kJob.
enum class KeyRole : std::uint8_t {
  kModel,        // the function that the weights are part of
  kPreparation,  // what is done to the data before the model sees it
  kLayout,       // how the dataset's files are read
  kFileName,     // which of the dataset's files is which
  kJob,          // nothing that a prediction depends on: the training, the speed, and where things are
};

struct Key {
  std::string name;
  KeyRole role;
  YAML::Node value;
  std::string brief;  // the value in one line, and without folders
};

/// Every key of a Config: its role, how to read it, and its value when the ConfigSchema was made.
class ConfigSchema {
 public:
  ConfigSchema(Config& config, std::span<const std::string> model_types);

  std::span<const Field> fields() const { return fields_; }
  std::span<const Key> keys() const { return keys_; }

 private:
  using Reader = std::function<void(const YamlValue&)>;

  void dataset(DatasetOptions& options);
  void model(ModelOptions& options, std::span<const std::string> types);
  void link(LinkOptions& options);
  void train(TrainOptions& options);
  void plan(PlanOptions& options);
  void comm(CommOptions& options);

  void add(KeyRole role, const std::string& key, const YAML::Node& current, Reader read);
  void text(KeyRole role, const std::string& key, std::string& target);
  /// A list, or one text that stands for a list of one.
  void texts(KeyRole role, const std::string& key, std::vector<std::string>& target);
  void flag(KeyRole role, const std::string& key, bool& target);
  void integer(KeyRole role, const std::string& key, std::int64_t& target, std::int64_t least, std::int64_t most);
  void number(KeyRole role, const std::string& key, double& target,
              const std::function<double(const YamlValue&)>& read);
  template <Named Enum>
  void choice(KeyRole role, const std::string& key, Enum& target);
  void path(KeyRole role, const std::string& key, std::filesystem::path& target);

  void fanout(std::vector<std::int64_t>& target);
  void class_weights(TrainOptions& options);
  void task(std::optional<LabelKind>& target);
  void undirected(Undirected& target);
  void encode(EncodeOptions& target);
  void sweep(SweptValues& target, std::span<const std::string> model_types);
  void metrics(std::vector<Metric>& target);
  void device(std::vector<DeviceWish>& target);
  void cluster(std::filesystem::path& target);

  std::set<std::string>* given_;
  std::vector<Field> fields_;
  std::vector<Key> keys_;
};

/// A copy that outlives its ConfigSchema.
std::vector<Key> keys_of(Config config);

}  // namespace graft
