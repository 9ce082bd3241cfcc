#pragma once

#include <map>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/util/archive.hpp"

namespace graft {

struct Notice {
  Rank from{};
  std::string topic;
  std::string text;
};

void fields(auto& archive, MaybeConst<Notice> auto& self) { archive(self.from, self.topic, self.text); }

/// Hands notices to their listeners, and keeps those whose listener has not come yet. The progress thread's.
class NoticeRouter {
 public:
  void deliver(const Notice& notice) {
    const auto found = listeners_.find(notice.topic);
    if (found == listeners_.end()) {
      early_[notice.topic].push_back(notice);
    } else if (found->second) {
      found->second(notice.from, notice.text);
    }
  }

  void listen(const std::string& topic, Transport::Listener listener) {
    listeners_[topic] = std::move(listener);
    if (const auto early = early_.extract(topic)) {
      for (const Notice& notice : early.mapped()) deliver(notice);
    }
  }

 private:
  std::map<std::string, Transport::Listener> listeners_;
  std::map<std::string, std::vector<Notice>> early_;
};

}  // namespace graft
