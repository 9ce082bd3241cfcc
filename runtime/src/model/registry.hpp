#pragma once

#include <memory>
#include <string>

#include <graft/runtime/model.hpp>

#include "core/src/config/config.hpp"
#include "datasets/src/data/data_schema.hpp"
#include "runtime/src/model/model_memory_limit.hpp"
#include "runtime/src/model/model_types.hpp"

namespace graft {

const ModelFactory& factory_of(const std::string& type);

/// The configured model, with initial weights that depend on the seed alone. Throws InputError for options that it
/// does not take, and before it takes more than its `memory_limit`.
std::shared_ptr<Model> make_model(const ModelFactory& factory, const Config& config, const DataSchema& schema,
                                  const ModelMemoryLimit& memory_limit);

}  // namespace graft
