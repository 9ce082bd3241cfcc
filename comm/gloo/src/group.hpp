#pragma once

#include <memory>
#include <span>
#include <string>

#include "comm/src/planes/plane.hpp"

/// What is built on a group of LibTorch's Gloo. All of it is collective, and listens on the one `address`.
namespace graft {

std::unique_ptr<Island> make_gloo_island(const std::shared_ptr<Rendezvous>& rendezvous, const std::string& address);

std::unique_ptr<Plane> make_gloo_plane(const std::shared_ptr<Rendezvous>& rendezvous, const std::string& address,
                                       std::span<const int> peers, Plane::Handlers handlers);

}  // namespace graft
