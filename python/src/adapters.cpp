#include "python/src/adapters.hpp"

#include <pybind11/numpy.h>

#include <graft/runtime/session.hpp>

#include "runtime/src/train/updates/learning_rate.hpp"

namespace graft::python {
namespace {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// It calls a function of the model, whose parameters are the model's.
class PythonDecoder final : public Decoder {
 public:
  explicit PythonDecoder(const py::object& decode) : decode_(decode) {}

  at::Tensor forward(const at::Tensor& sources, const at::Tensor& targets) override {
    return decode_.with(
        [&](const py::object& decode) { return decode(sources, targets, is_training()).template cast<at::Tensor>(); });
  }

 private:
  Held decode_;
};

/// It shares its parameters and buffers with a torch.nn.Module, under the same names.
class PythonModel final : public Model {
 public:
  explicit PythonModel(const py::object& translation) : translation_(translation) {
    for (const auto& [path, tensor] : translation.attr("parameters").cast<NamedTensors>())
      holder_of(path).register_parameter(last_name(path), tensor, tensor.requires_grad());
    for (const auto& [path, tensor] : translation.attr("buffers").cast<NamedTensors>())
      holder_of(path).register_buffer(last_name(path), tensor);
  }

  at::Tensor forward(const Pass& pass) override {
    return translation_.with([&](const py::object& translation) {
      return translation.attr("forward")(pass, is_training()).template cast<at::Tensor>();
    });
  }

 private:
  static std::string last_name(const std::string& path) { return path.substr(path.rfind('.') + 1); }

  Module& holder_of(const std::string& path) {
    const std::size_t dot = path.rfind('.');
    if (dot == std::string::npos) return *this;
    const std::string parent = path.substr(0, dot);
    Module*& holder = holders_[parent];
    if (holder == nullptr)
      holder = holder_of(parent).register_module(last_name(parent), std::make_shared<Module>()).get();
    return *holder;
  }

  Held translation_;
  std::map<std::string, Module*> holders_;  // by path
};

class PythonOptimizer final : public Optimizer {
 public:
  PythonOptimizer(Held optimizer, TrainOptions options)
      : optimizer_(std::move(optimizer)), schedule_(std::move(options)) {
    schedule_.lr = 1;
  }

  double rate(std::int64_t epoch) const override {
    return optimizer_.with(
        [&](const py::object& own) { return own.attr("rate")(factor(epoch)).template cast<double>(); });
  }
  void set_epoch(std::int64_t epoch) override { epoch_ = epoch; }
  void step() override {
    optimizer_.with([&](const py::object& own) { own.attr("step")(factor(epoch_)); });
  }
  bool is_finite() const override { return true; }

  void save(TrainingState& state) const override {
    state.own_state = optimizer_.with([](const py::object& own) { return own.attr("save")().cast<std::string>(); });
  }
  void restore(const TrainingState& state) override {
    optimizer_.with([&](const py::object& own) { own.attr("restore")(py::bytes(state.own_state)); });
  }

 private:
  double factor(std::int64_t epoch) const { return learning_rate(schedule_, epoch); }

  Held optimizer_;
  TrainOptions schedule_;
  std::int64_t epoch_ = 1;
};

SplitLoss split_loss_of(const py::object& loss) {
  return [held = Held(loss)](const at::Tensor& scores) {
    return held.with([&](const py::object& own) { return own(scores).template cast<at::Tensor>(); });
  };
}

}  // namespace

MemoryArrays arrays_of(const py::dict& arrays) {
  MemoryArrays result;
  for (const auto& [name, value] : arrays) {
    const auto array = py::reinterpret_borrow<py::array>(value);
    result[py::str(name)] = {
        .dtype = py::str(array.dtype().attr("str")),
        .shape = {array.shape(), array.shape() + array.ndim()},
        .column_major = (static_cast<unsigned>(array.flags()) & static_cast<unsigned>(py::array::c_style)) == 0,
        .bytes = {static_cast<const std::byte*>(array.data()), static_cast<std::size_t>(array.nbytes())}};
  }
  return result;
}

GivenModel given_model_of(const py::object& model) {
  if (model.is_none()) return {};
  const Held held(model);
  return {
      .examine =
          [held](const Dataset& dataset) {
            return held.with([&](const py::object& own) {
              return own.attr("examine")(dataset.info, dataset.repeated_edges).template cast<std::int64_t>();
            });
          },
      .make =
          [held](const DatasetInfo& info) {
            return held.with([&](const py::object& own) -> std::shared_ptr<Model> {
              const auto made = std::make_shared<PythonModel>(own.attr("translate")(info));
              if (const py::object decode = py::getattr(own, "decode", py::none());
                  info.schema.decodes_pairs() && !decode.is_none())
                made->register_module("its_own_decode", std::make_shared<PythonDecoder>(decode));
              return made;
            });
          },
      .identity =
          [held] {
            return held.with([](const py::object& own) { return own.attr("identity")().template cast<std::string>(); });
          }};
}

Customization customization_of(const PythonParts& parts, const TrainOptions& options) {
  Customization custom{.model = given_model_of(parts.model)};
  if (!parts.loss.is_none()) {
    custom.loss = [held = Held(parts.loss)](const Outputs& rows, const at::Tensor& mask, const LossContext& context) {
      return held.with([&](const py::object& make) { return split_loss_of(make(rows, mask, context)); });
    };
  }
  if (!parts.optimizer.is_none()) {
    custom.optimizer = [held = Held(parts.optimizer), &options](const Model& model) {
      held.with([&](const py::object& own) { own.attr("attach")(model.parameters()); });
      return std::make_unique<PythonOptimizer>(held, options);
    };
  }
  if (!parts.after_epoch.is_none()) {
    custom.after_epoch = [held = Held(parts.after_epoch)](const EpochRecord& record) {
      return held.with([&](const py::object& call) { return call(metrics_line(record)).template cast<bool>(); });
    };
  }
  if (!parts.show_progress.is_none()) {
    custom.show_progress = [held = Held(parts.show_progress)](const EpochRecord& record, std::int64_t epochs) {
      held.with([&](const py::object& call) { call(metrics_line(record), epochs); });
    };
  }
  return custom;
}

}  // namespace graft::python
