#include "tests/stand_ins/nccl_adapter.hpp"

// The adapter as it is, under another name than the one that the library has.
#define built_in_libraries libraries_on_stand_ins  // NOLINT(readability-identifier-naming)
#include "comm/src/collectives/nccl_island.cu"     // NOLINT(bugprone-suspicious-include)

void graft::test::use_stand_in_for_nccl() { register_island_library("emulated nccl", built_in_libraries().at("nccl")); }
