#include "runtime/src/job/tracing/traced_model.hpp"

#include "comm/src/transport/control.hpp"
#include "runtime/src/model/weights.hpp"

namespace graft {

TracedModel build_model(Transport& transport, const ModelMaker& make_model, const DatasetInfo& info,
                        const SavedWeights& saved, bool hides_edges) {
  std::shared_ptr<Model> model;
  std::vector<NamedTensor> weights;
  agree(transport, [&] {
    model = make_model(info.schema);
    if (transport.rank() != 0) return;
    const std::filesystem::path& origin = make_model.options.init_from;
    if (!origin.empty()) import_weights(*model, saved.tensors, origin);
    weights = export_weights(*model);
  });

  Trace trace;
  agree(transport, [&] { trace = trace_model(*model, info, hides_edges); });
  std::vector<std::vector<std::string>> first_calls = trace.calls;
  broadcast(transport, first_calls);
  if (first_calls != trace.calls)
    throw ContractError(
        "the model makes other calls here than on rank 0; run the same program and model on every host");

  // Also without a file: processors of different kinds may round the same random draw differently.
  broadcast(transport, weights);
  import_weights(*model, weights, "the weights of rank 0");
  return {.model = std::move(model), .trace = std::move(trace)};
}

}  // namespace graft
