#include "comm/src/failure/process_role.hpp"

#include <atomic>

namespace graft {
namespace {

std::atomic<bool>& ownership() {
  static std::atomic<bool> owned;
  return owned;
}

}  // namespace

bool owns_process() { return ownership(); }

void set_owns_process(bool owns) { ownership() = owns; }

}  // namespace graft
