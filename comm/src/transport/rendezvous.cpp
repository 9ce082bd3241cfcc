#include "comm/src/transport/rendezvous.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>

#include "core/src/graph/ids.hpp"
#include "core/src/util/archive.hpp"

namespace graft {
namespace {

class NoticeRendezvous final : public Rendezvous {
 public:
  NoticeRendezvous(Transport& transport, std::string topic, std::vector<int> ranks, double seconds,
                   std::stop_token stop)
      : transport_(&transport),
        topic_(std::move(topic)),
        ranks_(std::move(ranks)),
        patience_(seconds),
        stop_(std::move(stop)) {}

  int member() const override {
    return static_cast<int>(std::ranges::find(ranks_, transport_->rank()) - ranks_.begin());
  }
  int members() const override { return count_of(ranks_); }

  void set(const std::string& key, const std::string& value) override {
    const std::string entry = serialize(std::vector{key, value});
    store(entry);
    for (const int rank : ranks_) {
      if (rank != transport_->rank()) transport_->notify(Rank{rank}, topic_, entry);
    }
  }

  bool has(const std::string& key) override {
    const std::scoped_lock lock(mutex_);
    return values_.contains(key);
  }

  std::string get(const std::string& key) override {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, stop_, patience_, [&] { return values_.contains(key); }))
      throw std::runtime_error("not all ranks of a group came in time");
    return values_[key];
  }

  void fail(const std::string& message) override {
    transport_->post([message] { throw std::runtime_error(message); });
  }

  void store(const std::string& entry) {
    const auto parts = deserialize<std::vector<std::string>>(entry);
    const std::scoped_lock lock(mutex_);
    values_[parts.front()] = parts.back();
    changed_.notify_all();
  }

 private:
  Transport* transport_;
  std::string topic_;
  std::vector<int> ranks_;
  std::chrono::duration<double> patience_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, std::string> values_;
};

}  // namespace

std::shared_ptr<Rendezvous> meet(Transport& transport, const std::string& topic, std::vector<int> ranks, double seconds,
                                 std::stop_token stop) {
  const auto rendezvous =
      std::make_shared<NoticeRendezvous>(transport, topic, std::move(ranks), seconds, std::move(stop));
  transport.listen(topic, [weak = std::weak_ptr(rendezvous)](int, const std::string& entry) {
    if (const auto alive = weak.lock()) alive->store(entry);
  });
  return rendezvous;
}

}  // namespace graft
