#pragma once

#include <memory>

#include "comm/src/transport/transport.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/model/tracing/trace.hpp"
#include "runtime/src/model/weights_file.hpp"

namespace graft {

struct TracedModel {
  std::shared_ptr<Model> model;
  Trace trace;
};

/// Collective: the same model with the same weights on every rank. Rank 0 has the `saved` ones, if the model starts
/// from a file. `hides_edges` is as in `trace_model`.
TracedModel build_model(Transport& transport, const ModelMaker& make_model, const DatasetInfo& info,
                        const SavedWeights& saved, bool hides_edges);

}  // namespace graft
