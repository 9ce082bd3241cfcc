#pragma once

#include <memory>
#include <string>
#include <vector>

#include <graft/core/config.hpp>
#include <graft/datasets/dataset.hpp>

namespace graft {

class Model;

std::vector<std::string> model_types();

/// The configured model, with initial weights that depend on the seed alone.
std::shared_ptr<Model> make_model(const Config& config, const DatasetInfo& info);

}  // namespace graft
