#pragma once

#include <graft/runtime/session.hpp>

#include "runtime/src/train/set_up.hpp"

namespace graft {

/// All of a rank's Outputs for a purpose but the scores.
Outputs labelled_rows(const SetUp& ready, Purpose purpose);

}  // namespace graft
