#pragma once

#include <memory>
#include <string>

#include <graft/core/config.hpp>
#include <graft/datasets/vocabulary.hpp>
#include <graft/runtime/model.hpp>

#include "model_room.hpp"
#include "model_types.hpp"

namespace graft {

const ModelFactory& factory_of(const std::string& type);

/// The configured model, with initial weights that depend on the seed alone. Throws InputError for options that it
/// does not take, and before it takes more than its `room`.
std::shared_ptr<Model> make_model(const ModelFactory& factory, const Config& config, const Vocabulary& vocabulary,
                                  const ModelRoom& room);

}  // namespace graft
