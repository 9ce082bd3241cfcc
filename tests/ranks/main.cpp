#include <gtest/gtest.h>

#include "comm/src/mpi/mpi_wire.hpp"
#include "tests/ranks/world.hpp"

namespace {

std::unique_ptr<graft::Transport>& connection() {
  static std::unique_ptr<graft::Transport> instance;
  return instance;
}

}  // namespace

graft::Transport& graft::test::world() { return *connection(); }

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  connection() = graft::connect_mpi();
  const int status = RUN_ALL_TESTS();
  connection().reset();
  return status;
}
