#pragma once

namespace graft {

/// The whole graft program. A program that has registered models of its own can return this from its main.
int run_command_line(int argc, const char* const* argv);

}  // namespace graft
