#pragma once

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"

/// When torchrun loses or gains a node, it starts the same command again. Its trainings must then go on, where a
/// command that the user repeats would be refused or start anew.
namespace graft {

/// Collective, before each training of a process. If that training had begun before a restart, the configuration is
/// changed to resume it in the same folder, and to measure a cluster that no longer fits its file.
void resume_if_restarted(Transport& transport, Config& config);

/// On every rank, once the folder holds that training and no earlier one.
void note_that_training_has_begun(const Config& config, int ranks);

}  // namespace graft
