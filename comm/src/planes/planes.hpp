#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "comm/src/planes/plane_options.hpp"
#include "comm/src/transport/transport.hpp"

namespace graft {

/// A transport that carries rows, gradients and probes between hosts over several planes, and survives the loss of all
/// but one. Control, notices and all traffic within a host stay on the transport that it is built on.
class PlaneTransport final : public Transport {
 public:
  /// Collective.
  PlaneTransport(Transport& base, PlaneOptions options);
  /// Collective.
  ~PlaneTransport() override;
  /// For an error, in place of destroying it: it carries nothing more, and callbacks that are still due may call it.
  void abandon();

  const std::vector<std::string>& names() const { return names_; }
  /// For measuring: sends on this plane alone; on all again with -1.
  void use_only(int plane);

  Rank rank() const override { return base_->rank(); }
  int size() const override { return base_->size(); }
  void send(Rank peer, int tag, std::span<const std::byte> bytes, Callback done) override;
  void receive(Rank peer, int tag, std::span<std::byte> bytes, Callback done) override;
  void post(Callback task) override { base_->post(std::move(task)); }
  void notify(Rank peer, const std::string& topic, const std::string& text) override {
    base_->notify(peer, topic, text);
  }
  void listen(const std::string& topic, Listener listener) override { base_->listen(topic, std::move(listener)); }
  std::string new_topic() override { return base_->new_topic(); }
  std::unique_ptr<Island> make_island(std::span<const int> ranks) override { return base_->make_island(ranks); }
  std::int64_t bytes_sent(Rank peer) const override { return base_->bytes_sent(peer) + bytes_sent_[peer]; }
  void set_timeout(double seconds) override { base_->set_timeout(seconds); }
  void set_phase(std::string phase) override { base_->set_phase(std::move(phase)); }
  [[noreturn]] void abort(int status, const std::string& message) override;

 private:
  bool stays_on_base(Rank peer, int tag) const;

  Transport* base_;
  std::vector<std::string> names_;
  std::vector<std::atomic<std::int64_t>> bytes_sent_;
  std::shared_ptr<class PlaneConnections> connections_;
};

/// Collective: the planes of these names. Bad input is an AgreedError. An exception abandons them.
std::shared_ptr<PlaneTransport> connect_planes(Transport& base, const std::vector<std::string>& names,
                                               std::vector<std::string> hosts, double timeout_seconds);

}  // namespace graft
