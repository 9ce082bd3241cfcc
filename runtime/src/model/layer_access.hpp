#pragma once

#include <string>
#include <utility>

#include <graft/runtime/layer.hpp>

/// The library's view of what the public types hold.
namespace graft {

struct RowsAccess {
  static const Csr* pattern(const Rows& rows) { return rows.pattern_; }
  static const at::Tensor& stored(const Rows& rows) { return rows.values_; }
  static Rows with_values(Rows rows, at::Tensor values) {
    rows.values_ = std::move(values);
    return rows;
  }
};

struct DropoutAccess {
  static const std::string& path(const Dropout& dropout) { return dropout.path_; }
  static int use(const Dropout& dropout) { return dropout.use_; }
  static void set_use(Dropout& dropout, int use) { dropout.use_ = use; }
  static void set_path(Dropout& dropout, std::string path) { dropout.path_ = std::move(path); }
};

/// EdgeSet::reduce with `max`, but with the gradient of torch's `scatter_reduce` on zeros, which gives those a share
/// too.
at::Tensor maximum_as_in_torch(const EdgeSet& edges, const at::Tensor& messages);
/// For each target, the maximum of its sources' rows. With `zero_ties` its gradient is as above.
at::Tensor maximum_of_sources(const EdgeSet& edges, const Rows& h, bool zero_ties);

}  // namespace graft
