#include "tests/guest/plugin.hpp"

#include <stdexcept>

#include <graft/cli/command_line.hpp>
#include <graft/comm/communicator.hpp>

namespace graft::test {

int run_graft(const std::vector<std::string>& arguments) {
  std::vector<const char*> words{"graft"};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  return run_command_line(static_cast<int>(words.size()), words.data());
}

float count_ranks() {
  float count = 1;
  return run_communicator({}, [&](Communicator& ranks) { ranks.all_reduce({&count, 1}).wait(); }) == 0 ? count : -1;
}

int fail_in_a_job() {
  return run_communicator({}, [](Communicator&) { throw std::runtime_error("on purpose"); });
}

}  // namespace graft::test
