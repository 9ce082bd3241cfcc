#pragma once

#include <arrow/result.h>

#include <stdexcept>

namespace graft {

inline void require_ok(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T value_of(arrow::Result<T> result) {
  require_ok(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace graft
