#pragma once

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"
#include "runtime/src/train/customization.hpp"

namespace graft {

/// Collective: sets the job up, trains, and has rank 0 write the results. Returns the exit status, which is 0 unless
/// SIGTERM or SIGINT has stopped the run. A given model ends with the last weights on every rank.
int train(Transport& transport, const Config& config, const Customization& custom = {});

class JobSources;

struct RunOutcome {
  int exit_status = 0;
  bool has_paused = false;
  std::string divergence;  // why the run was given up, if it was
};

/// The same for one run of a series, which goes on after one that has diverged.
RunOutcome train_in_series(Transport& transport, const Config& config, const Customization& custom,
                           JobSources& sources);

}  // namespace graft
