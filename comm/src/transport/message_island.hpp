#pragma once

#include <cstddef>
#include <memory>

#include <graft/comm/island.hpp>

namespace graft {

/// An island's collectives from plain messages between its members. All of it runs on the progress thread.
class MessageIsland : public Island {
 public:
  MessageIsland(int member, int size) : member_(member), size_(size) {}

  void reduce(std::span<float> values, int root, Done done) override;
  void broadcast(std::span<float> values, int root, Done done) override;
  void all_reduce(std::span<float> values, Done done) override;
  void all_to_all(std::vector<std::span<const float>> out, std::vector<std::span<float>> in, Done done) override;
  bool runs_beside_another() const override { return true; }

 protected:
  /// Tags are from 0 to Transport::kLastTag.
  virtual void send(int member, int tag, std::span<const float> values, Done done) = 0;
  virtual void receive(int member, int tag, std::span<float> values, Done done) = 0;
  /// For too few values to be worth a ring.
  virtual void all_reduce_few(std::span<float> values, Done done);

  int member() const { return member_; }

 private:
  struct Ring;

  int next_tag();
  void turn(const std::shared_ptr<Ring>& ring);
  /// In a binomial tree.
  std::vector<int> children_of(int root) const;
  int parent_of(int root) const;
  void reduce_with(int tag, std::span<float> values, int root, Done done);
  void broadcast_with(int tag, std::span<float> values, int root, Done done);

  int member_;
  int size_;
  int last_tag_ = 0;  // all-to-all has 0
};

}  // namespace graft
