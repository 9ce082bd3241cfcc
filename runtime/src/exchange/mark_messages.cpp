#include "runtime/src/exchange/mark_messages.hpp"

#include <algorithm>
#include <climits>
#include <cstring>
#include <latch>
#include <memory>

namespace graft {
namespace {

std::string room_for_bits(const Message& rows) {
  std::string bytes((rows.rows + CHAR_BIT - 1) / CHAR_BIT, '\0');
  return bytes;
}

std::byte bit_in_byte(Index at) { return std::byte{1} << static_cast<unsigned>(at % CHAR_BIT); }

}  // namespace

MarkMessages::MarkMessages(Transport& transport, std::span<const int> working_ranks, Transport::FixedTag tag)
    : transport_(&transport), tag_(tag) {
  for (const int rank : working_ranks) {
    if (rank != transport.rank()) peers_.push_back(Rank{rank});
  }
}

std::vector<MarkMessages::Letter> MarkMessages::swap(std::vector<Letter> outgoing, std::vector<Letter> incoming) const {
  const auto pending = std::make_shared<std::latch>(std::ssize(outgoing) + std::ssize(incoming));
  const auto count_down = [pending] { pending->count_down(); };
  for (Letter& letter : incoming)
    transport_->receive(letter.peer, tag_, std::as_writable_bytes(std::span(letter.bytes)), count_down);
  for (Letter& letter : outgoing)
    transport_->send(letter.peer, tag_, std::as_bytes(std::span(letter.bytes)), count_down);
  pending->wait();
  return incoming;
}

std::vector<Index> MarkMessages::send_back(const Stage& stage, const Marks& ghosts) const {
  std::vector<Letter> outgoing;
  for (const Message& rows : stage.receives) {
    const std::span bits =
        std::as_writable_bytes(std::span(outgoing.emplace_back(rows.peer, room_for_bits(rows)).bytes));
    for (Index at = 0; at < rows.rows; ++at)
      bits[at / CHAR_BIT] |= ghosts[rows.first + at] ? bit_in_byte(at) : std::byte();
  }
  std::vector<Letter> incoming(stage.sends.size());
  std::ranges::transform(stage.sends, incoming.begin(),
                         [](const Message& rows) { return Letter{rows.peer, room_for_bits(rows)}; });

  std::vector<Index> marked;
  for (auto rows = stage.sends.begin(); const Letter& letter : swap(std::move(outgoing), std::move(incoming))) {
    const std::span bits = std::as_bytes(std::span(letter.bytes));
    for (Index at = 0; at < rows->rows; ++at) {
      if ((bits[at / CHAR_BIT] & bit_in_byte(at)) != std::byte()) marked.push_back(rows->first + at);
    }
    ++rows;
  }
  return marked;
}

void MarkMessages::send_back(const Stage& stage, std::span<const Index> of_ghosts, std::span<Index> of_outgoing) const {
  const auto letters_of = [](std::span<const Message> messages, std::span<const Index> values) {
    std::vector<Letter> letters;
    for (const Message& rows : messages) {
      std::string& bytes = letters.emplace_back(rows.peer, std::string(rows.rows * sizeof(Index), '\0')).bytes;
      std::memcpy(bytes.data(), values.data() + rows.first, bytes.size());
    }
    return letters;
  };
  for (auto rows = stage.sends.begin();
       const Letter& letter : swap(letters_of(stage.receives, of_ghosts), letters_of(stage.sends, of_outgoing)))
    std::memcpy(of_outgoing.data() + (rows++)->first, letter.bytes.data(), letter.bytes.size());
}

std::vector<std::string> MarkMessages::share(const std::string& own) const {
  const auto to_all = [&](const std::string& bytes) {
    std::vector<Letter> letters(peers_.size());
    std::ranges::transform(peers_, letters.begin(), [&](Rank peer) { return Letter{peer, bytes}; });
    return letters;
  };
  const std::string size = serialize(std::uint64_t{own.size()});
  std::vector<Letter> incoming = swap(to_all(size), to_all(size));
  for (Letter& letter : incoming) letter.bytes.resize(deserialize<std::uint64_t>(letter.bytes));
  incoming = swap(to_all(own), std::move(incoming));

  std::vector<std::string> all(incoming.size());
  std::ranges::transform(incoming, all.begin(), &Letter::bytes);
  return all;
}

}  // namespace graft
