#pragma once

#include <string>

/// What has to happen after this process has gone. Each job is a shell of its own, which outlives it by a moment.
namespace graft {

/// A rank that is killed cannot say so, and Open MPI ends its peers before they can. So a shell waits beside each rank,
/// and shows the rank's crash message if the rank goes without cancelling the report. The launcher's SIGTERM, with
/// which it ends the other ranks, cancels it. Call this once, before MPI starts.
void start_crash_reporter();
void set_crash_message(const std::string& text);
void cancel_crash_report();
/// Cancels the report, and ends the process at once; the launcher then ends the other ranks.
[[noreturn]] void exit_at_once(int status);

/// Open MPI's launcher and its daemons wait for a quarter of an hour for one that is cut off. This ends the rank's
/// parent if it is one of those, serves this job alone, and is still there in two seconds.
void release_launcher();

}  // namespace graft
