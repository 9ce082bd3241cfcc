#pragma once

#include <type_traits>
#include <utility>

#include "core/src/util/archive.hpp"

/// A file's format is a set of structs of its own, whose members never change. The structs in memory are then free to.
namespace graft {

/// Moves values between a struct in memory and its stored form, in one direction. A stored struct pairs its members
/// with the other's in a member function `pair_with(move, live)`.
template <bool ToStored>
struct StoredMover {
  template <class Stored, class Live>
  void operator()(Stored& stored, Live& live) const {
    if constexpr (std::is_same_v<Stored, Live>) {
      (ToStored ? stored : live) = std::move(ToStored ? live : stored);
    } else if constexpr (Scalar<Stored>) {
      if constexpr (ToStored) stored = static_cast<Stored>(live);
      if constexpr (!ToStored) live = static_cast<Live>(stored);
    } else if constexpr (Sequence<Stored>) {
      const std::size_t size = ToStored ? live.size() : stored.size();
      stored.resize(size);
      live.resize(size);
      for (std::size_t i = 0; i < size; ++i) (*this)(stored[i], live[i]);
    } else {
      stored.pair_with(*this, live);
    }
  }
};

template <class Stored, class Live>
Stored to_stored(Live live) {
  Stored stored;
  StoredMover<true>()(stored, live);
  return stored;
}

template <class Live, class Stored>
Live from_stored(Stored stored) {
  Live live;
  StoredMover<false>()(stored, live);
  return live;
}

}  // namespace graft
