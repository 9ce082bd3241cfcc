#include <graft/gloo/gloo.hpp>

#include "comm/gloo/src/group.hpp"
#include "comm/gloo/src/torchrun_wire.hpp"
#include "comm/src/planes/chosen_network.hpp"
#include "comm/src/process/process.hpp"

namespace graft {

void register_gloo() {
  register_island_library("gloo", [](const std::shared_ptr<Rendezvous>& members) {
    return make_gloo_island(members, choose_address(*members));
  });
  register_plane_library(make_gloo_plane);
  register_wire_for_torchrun(connect_through_store);
}

}  // namespace graft
