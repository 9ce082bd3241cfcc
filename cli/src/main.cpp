#include <graft/cli/command_line.hpp>

int main(int argc, char** argv) { return graft::run_command_line(argc, argv); }
