#include <ATen/ops/tensor.h>

#include <optional>

#include <graft/models/builtin.hpp>

#include "cli/src/commands/offline_plan.hpp"
#include "cli/src/commands/sweep.hpp"
#include "comm/src/failure/stop_signals.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "datasets/src/encode/degree_features.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/tools/tools.hpp"
#include "python/src/adapters.hpp"
#include "python/src/connection.hpp"
#include "python/src/log_redirection.hpp"
#include "runtime/src/device/process_settings.hpp"
#include "runtime/src/job/inputs.hpp"
#include "runtime/src/job/job_start.hpp"
#include "runtime/src/job/restarts.hpp"
#include "runtime/src/model/weights_file.hpp"
#include "runtime/src/train/passes_on_demand.hpp"
#include "runtime/src/train/predictor.hpp"
#include "runtime/src/train/session_state.hpp"
#include "runtime/src/train/trainer.hpp"

namespace graft::python {
namespace {

/// One call of the package, from the connecting of the ranks to `close`. All that is not const is collective.
class Job {
 public:
  explicit Job(bool alone) : logs_(redirect_logs()) {
    register_builtin_models();
    lend_memory_pool();
    const py::gil_scoped_release released;
    connection_ = std::make_unique<Connection>(alone);
  }

  Transport& transport() const { return connection_->transport(); }
  Config& config() { return config_; }
  void fail(const std::string& message) { connection_->fail(message); }

  /// Only rank 0's `path` and `arrays` count. A `fault` is bad input that Python has found on this rank.
  void configure(const std::string& command, const std::filesystem::path& path, const py::dict& arrays,
                 std::vector<std::string> overrides, bool has_given_model, const std::string& notes,
                 const std::string& fault) {
    const JobArguments arguments{
        .config = path,
        .overrides = command == "sweep" ? with_lists_swept(std::move(overrides), model_types()) : std::move(overrides),
        .may_name_a_run = (command == "predict" || command == "evaluate") && !path.empty(),
        .arrays = arrays_of(arrays),
        .has_given_model = has_given_model,
        .given_notes = notes};
    const py::gil_scoped_release released;
    agree(transport(), [&] {
      if (!fault.empty()) throw InputError(fault);
    });
    config_ = agree_on_settings(transport(), command + " in Python", arguments);
  }

  std::string from_first(std::string text) const {
    broadcast(transport(), text);
    return text;
  }

  int train(const PythonParts& parts, bool takes_signals) {
    const Customization custom = customization_of(parts, config_.train);
    const py::gil_scoped_release released;
    const auto loan = takes_signals ? std::make_unique<SignalLoan>() : nullptr;
    return graft::train(transport(), config_, custom);
  }

  void predict(const py::object& model) {
    const GivenModel given = given_model_of(model);
    const py::gil_scoped_release released;
    graft::predict(transport(), config_, given);
  }

  DatasetInfo start_predictor(const py::object& model) {
    const JobRequest request{JobKind::predict, given_model_of(model)};
    const py::gil_scoped_release released;
    agree_with_first(transport(), [&] {
      require_weights("a Predictor", config_, request.given);
      if (!config_.predict.vertices.empty() || !config_.predict.pairs.empty() || config_.predict.top_k > 0)
        throw InputError("a Predictor takes its vertices with each call; leave out the keys under predict");
    });
    platform_ = std::make_unique<Platform>(transport(), config_);
    JobSources sources;
    to_predict_ = std::make_unique<SetUp>(set_up(*platform_, config_, request, sources));
    predictor_ = std::make_unique<Predictor>(*to_predict_);
    return to_predict_->info;
  }

  /// Only rank 0's count. There is one `time` or none.
  at::Tensor score(std::vector<Index> vertices, std::vector<double> time) const {
    broadcast(transport(), vertices);
    broadcast(transport(), time);
    return predictor_->gather(vertices, time.empty() ? std::nullopt : std::optional(time.front()));
  }

  std::filesystem::path evaluate(const py::object& model) {
    const GivenModel given = given_model_of(model);
    const py::gil_scoped_release released;
    return graft::evaluate(transport(), config_, given);
  }

  /// `make_model` is None, or takes a run's seed and returns a `GivenModule`.
  int sweep(const py::object& make_model, bool takes_signals) {
    const auto customize = [held = Held(make_model)](const Config& run) {
      return held.with([&](const py::object& make) {
        return Customization{.model = given_model_of(make.is_none() ? make : make(run.train.seed))};
      });
    };
    const py::gil_scoped_release released;
    const auto loan = takes_signals ? std::make_unique<SignalLoan>() : nullptr;
    return graft::sweep(transport(), config_, customize).exit_status;
  }

  std::vector<int> partition(const py::object& model, int parts) {
    const GivenModel given = given_model_of(model);
    const py::gil_scoped_release released;
    std::vector<int> owners;
    agree_with_first(transport(), [&] { owners = plan_offline(config_, config_.output, parts, given); });
    broadcast(transport(), owners);
    return owners;
  }

  std::pair<DatasetInfo, std::string> describe() {
    std::pair<DatasetInfo, std::string> description;
    agree_with_first(transport(), [&] {
      Dataset dataset = read_to_describe(request_for(config_, Requires::topology, weights_of(config_.model).notes));
      description.second = describe_dataset(dataset, config_.dataset);
      if (!dataset.features) use_degrees_as_features(dataset, config_.dataset);
      description.first = dataset.info;
    });
    broadcast(transport(), description.first);
    broadcast(transport(), description.second);
    return description;
  }

  Session start_session(const py::object& model) {
    const JobRequest request{.given = given_model_of(model)};
    const py::gil_scoped_release released;
    platform_ = std::make_unique<Platform>(transport(), config_);
    JobSources sources;
    session_ = std::make_unique<Session::State>(*platform_, config_, request, sources);
    return Session(*session_);
  }

  /// They end at `close`, and Python must not use them or their plans afterwards.
  PassesOnDemand& start_passes() {
    platform_ = std::make_unique<Platform>(transport(), config_);
    passes_ = std::make_unique<PassesOnDemand>(*platform_, config_);
    return *passes_;
  }

  std::vector<std::string> meet(const std::string& text, double seconds, const std::string& complaint) const {
    return connection_->meet(text, seconds, complaint);
  }

  /// The notes and the tensors of model.init_from.
  std::pair<std::string, std::map<std::string, at::Tensor>> weights() const {
    const SavedWeights saved = weights_of(config_.model);
    std::map<std::string, at::Tensor> tensors;
    for (const NamedTensor& one : saved.tensors) tensors[one.name] = at::tensor(one.values).view(one.shape);
    return {to_json(saved.notes), tensors};
  }

  /// What Graft would note beside the session's weights; empty on the other ranks.
  std::string session_notes() const { return transport().rank() == 0 ? to_json(session_->notes) : ""; }

  /// For each of the session's parameters: the steps and the two moments of Graft's Adam.
  std::vector<std::tuple<std::int64_t, at::Tensor, at::Tensor>> session_moments() const {
    std::vector<std::tuple<std::int64_t, at::Tensor, at::Tensor>> moments;
    for (const AdamState& state : session_->adam().states())
      moments.emplace_back(state.steps, state.mean, state.square);
    return moments;
  }

  void set_session_moments(std::size_t index, std::int64_t steps, const at::Tensor& mean, const at::Tensor& square) {
    session_->adam().states()[index] = {mean.contiguous(), square.contiguous(), steps};
  }

  void close() {
    {
      const py::gil_scoped_release released;
      session_.reset();
      predictor_.reset();
      passes_.reset();
      to_predict_.reset();
      platform_.reset();
      connection_.reset();
      pool_set_thrifty(false);
      pool_trim();
    }
    logs_.reset();
  }

 private:
  std::shared_ptr<void> logs_;
  std::unique_ptr<Connection> connection_;
  Config config_;
  std::unique_ptr<Platform> platform_;
  std::unique_ptr<Session::State> session_;
  std::unique_ptr<SetUp> to_predict_;
  std::unique_ptr<Predictor> predictor_;
  std::unique_ptr<PassesOnDemand> passes_;
};

void bind_facts(py::module_& module) {
  py::class_<DatasetInfo>(module, "DatasetInfo")
      .def_readonly("vertices", &DatasetInfo::vertices)
      .def_readonly("edges", &DatasetInfo::edges)
      .def_readonly("last_source", &DatasetInfo::last_source)
      .def_readonly("last_target", &DatasetInfo::last_target)
      .def_readonly("weighted", &DatasetInfo::weighted)
      .def_readonly("edge_features_are_flat", &DatasetInfo::edge_features_are_flat)
      .def_property_readonly("edge_features", [](const DatasetInfo& info) { return info.schema.edge_features; })
      .def_readonly("split_sizes", &DatasetInfo::split_sizes)
      .def_readonly("type_sizes", &DatasetInfo::type_sizes)
      .def_readonly("relation_sizes", &DatasetInfo::relation_sizes)
      .def_property_readonly("decodes_pairs", [](const DatasetInfo& info) { return info.schema.decodes_pairs(); })
      .def_property_readonly("is_dated", [](const DatasetInfo& info) { return info.schema.times.is_dated; })
      .def_property_readonly("has_dates", [](const DatasetInfo& info) { return info.schema.times.are_dates; })
      .def_property_readonly("labels_pairs", [](const DatasetInfo& info) { return info.schema.labels_pairs; })
      .def_property_readonly("schema",
                             [](const DatasetInfo& info) { return encodings_to_json({.types = info.schema.types}); })
      .def_property_readonly("first_columns", [](const DatasetInfo& info) { return info.schema.types.first_columns(); })
      .def_property_readonly("features", [](const DatasetInfo& info) { return info.schema.features; })
      .def_property_readonly("outputs", [](const DatasetInfo& info) { return info.schema.outputs; })
      .def_property_readonly("task", [](const DatasetInfo& info) { return name_of(info.schema.task); });

  py::class_<Outputs>(module, "Outputs")
      .def_readonly("scores", &Outputs::scores)
      .def_readonly("labels", &Outputs::labels)
      .def_readonly("vertices", &Outputs::vertices)
      .def_readonly("train_mask", &Outputs::train_mask)
      .def_readonly("val_mask", &Outputs::val_mask)
      .def_readonly("test_mask", &Outputs::test_mask);

  py::class_<LossContext>(module, "LossContext")
      .def_readonly("outputs", &LossContext::outputs)
      .def_readonly("ranks", &LossContext::ranks)
      .def_readonly("place", &LossContext::place)
      .def("sum", [](const LossContext& context, const at::Tensor& part) { return context.sum(part); }, WithoutGil());
}

void bind_session(py::module_& module) {
  const auto resume = [](Session& session) -> std::optional<py::bytes> {
    std::optional<std::string> own_state;
    {
      const py::gil_scoped_release released;
      own_state = session.resume();
    }
    return own_state ? std::optional(py::bytes(*own_state)) : std::nullopt;
  };
  py::class_<Session>(module, "Session")
      .def("parameters", [](const Session& session) { return session.model().parameters(); })
      .def("epochs", &Session::epochs)
      .def("updates_in_epoch", &Session::updates_in_epoch)
      .def("epoch", &Session::epoch)
      .def("batch_size", &Session::batch_size)
      .def("learning_rate", &Session::learning_rate)
      .def("train_size", &Session::train_size)
      .def("val_size", &Session::val_size)
      .def("test_size", &Session::test_size)
      .def("train_pass", &Session::train_pass, WithoutGil())
      .def("backward", &Session::backward, WithoutGil())
      .def("step", &Session::step, WithoutGil())
      .def("evaluation_pass", &Session::evaluation_pass, WithoutGil())
      .def("sum", &Session::sum, WithoutGil())
      .def("save", &Session::save, WithoutGil())
      .def("save_checkpoint", &Session::save_checkpoint, WithoutGil())
      .def("resume", resume);
}

}  // namespace

void bind_jobs(py::module_& module) {
  bind_facts(module);
  bind_session(module);

  const auto train = [](Job& job, py::object model, py::object loss, py::object optimizer, py::object after_epoch,
                        py::object show_progress, bool takes_signals) {
    return job.train(
        {std::move(model), std::move(loss), std::move(optimizer), std::move(after_epoch), std::move(show_progress)},
        takes_signals);
  };
  const auto set = [](Job& job, const std::string& assignment) {
    apply_overrides(job.config(), std::array{assignment}, model_types());
  };
  py::class_<Job>(module, "Job")
      .def(py::init<bool>())
      .def_readonly_static("MOST_PARTS", &kMaxListedRanks)
      .def("rank", [](const Job& job) { return static_cast<int>(job.transport().rank()); })
      .def("size", [](const Job& job) { return job.transport().size(); })
      .def("configure", &Job::configure)
      .def("settings", [](Job& job) { return in_brief(job.config()); })
      .def("given_keys", [](Job& job) { return job.config().given; })
      .def("output", [](Job& job) { return job.config().output; })
      .def("set", set)
      .def("from_first", &Job::from_first, WithoutGil())
      .def(
          "resume_if_restarted", [](Job& job) { resume_if_restarted(job.transport(), job.config()); }, WithoutGil())
      .def("train", train)
      .def("predict", &Job::predict)
      .def("start_predictor", &Job::start_predictor)
      .def("score", &Job::score, WithoutGil())
      .def("evaluate", &Job::evaluate)
      .def("sweep", &Job::sweep)
      .def("partition", &Job::partition)
      .def("describe", &Job::describe, WithoutGil())
      .def("start_session", &Job::start_session)
      .def("start_passes", &Job::start_passes, WithoutGil(), py::return_value_policy::reference_internal)
      .def("meet", &Job::meet, WithoutGil())
      .def("weights", &Job::weights)
      .def("session_notes", &Job::session_notes)
      .def("session_moments", &Job::session_moments)
      .def("set_session_moments", &Job::set_session_moments)
      .def_static("notes_in", [](const std::filesystem::path& weights) { return to_json(read_weights(weights).notes); })
      .def("fail", &Job::fail, WithoutGil())
      .def("close", &Job::close);
}

}  // namespace graft::python
