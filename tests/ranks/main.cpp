#include <gtest/gtest.h>

#include <graft/gloo/gloo.hpp>

#include "comm/src/process/process.hpp"
#include "tests/ranks/world.hpp"

namespace {

std::shared_ptr<graft::Transport>& connection() {
  static std::shared_ptr<graft::Transport> instance;
  return instance;
}

}  // namespace

graft::Transport& graft::test::world() { return *connection(); }

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  graft::register_gloo();
  connection() = graft::connect_ranks();
  const int status = RUN_ALL_TESTS();
  connection().reset();
  return status;
}
