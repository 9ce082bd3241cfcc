#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "comm/src/transport/transport.hpp"
#include "runtime/src/task/vertex_rows.hpp"

namespace graft {

/// Brings the learned rows of the last whole update to rank 0, while the ranks are in the middle of the next and the
/// job is about to be killed. The other ranks answer on their progress threads, so none has to come to a stop.
class RowRescue {
 public:
  /// A rank's rows as they were after so many updates; none if they have changed since.
  using Offer = std::function<std::optional<OwnedRows>(std::int64_t updates)>;

  /// On all ranks.
  RowRescue(Transport& transport, Offer offer);
  RowRescue(const RowRescue&) = delete;
  RowRescue& operator=(const RowRescue&) = delete;
  ~RowRescue();

  /// On rank 0, from any thread, once: the other ranks' rows. None if one of them no longer has them, or is silent.
  std::optional<std::vector<OwnedRows>> fetch(std::int64_t updates);

 private:
  struct Replies;

  Transport* transport_;
  std::string topic_;
  std::shared_ptr<Replies> replies_;
  bool has_asked_ = false;
};

}  // namespace graft
