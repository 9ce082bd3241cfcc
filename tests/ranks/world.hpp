#pragma once

#include <vector>

#include "comm/src/transport/transport.hpp"

/// For tests that run on several ranks under mpirun. All ranks draw the same random numbers.
namespace graft::test {

Transport& world();

inline std::vector<std::int64_t> bytes_sent() {
  std::vector<std::int64_t> bytes(world().size());
  for (const Rank peer : ranks_between(0, world().size())) bytes[peer] = world().bytes_sent(peer);
  return bytes;
}

}  // namespace graft::test
