#include "comm/src/transport/control.hpp"

#include <algorithm>
#include <latch>

namespace graft {
namespace {

/// MPI sends so large a piece only once it is awaited. It would buffer small ones, and never give that memory back.
constexpr std::int64_t kPieceBytes = 8 << 20;

/// Starts `operation(piece, done)` for each piece of `bytes`, and waits for them all.
template <class Byte>
void in_pieces(std::span<Byte> bytes, const auto& operation) {
  const auto pending = std::make_shared<std::latch>((std::ssize(bytes) + kPieceBytes - 1) / kPieceBytes);
  for (std::int64_t first = 0; first < std::ssize(bytes); first += kPieceBytes) {
    operation(bytes.subspan(first, std::min(kPieceBytes, std::ssize(bytes) - first)),
              [pending] { pending->count_down(); });
  }
  pending->wait();
}

/// A message opens with a piece of fixed size that holds its length and its first bytes, which for most is all.
constexpr std::size_t kOpeningBytes = 1024;
constexpr std::size_t kBytesInOpening = kOpeningBytes - sizeof(std::uint64_t);

}  // namespace

void on_progress_thread(Transport& transport, const std::function<void()>& task) {
  const auto done = std::make_shared<std::latch>(1);
  transport.post([&task, done] {
    task();
    done->count_down();
  });
  done->wait();
}

void send_bytes(Transport& transport, Rank peer, std::string_view bytes) {
  const auto send = [&](auto piece, const auto& done) { transport.send(peer, Transport::kControlTag, piece, done); };
  std::string opening = serialize(std::uint64_t{bytes.size()}).append(bytes.substr(0, kBytesInOpening));
  opening.resize(kOpeningBytes);
  in_pieces(std::as_bytes(std::span(opening)), send);
  if (bytes.size() > kBytesInOpening) in_pieces(std::as_bytes(std::span(bytes).subspan(kBytesInOpening)), send);
}

std::string receive_bytes(Transport& transport, Rank peer) {
  const auto receive = [&](auto piece, const auto& done) {
    transport.receive(peer, Transport::kControlTag, piece, done);
  };
  std::string opening(kOpeningBytes, '\0');
  in_pieces(std::as_writable_bytes(std::span(opening)), receive);
  std::string bytes = opening.substr(sizeof(std::uint64_t));
  bytes.resize(deserialize<std::uint64_t>(opening));
  if (bytes.size() > kBytesInOpening)
    in_pieces(std::as_writable_bytes(std::span(bytes).subspan(kBytesInOpening)), receive);
  return bytes;
}

void agree(Transport& transport, const std::function<void()>& work) {
  std::string message;
  try {
    work();
  } catch (const InputError& error) {
    message = (transport.rank() == 0 ? "" : "rank " + std::to_string(transport.rank()) + ": ") + error.what();
  }
  for (const std::string& reported : all_gather(transport, message)) {
    if (!reported.empty()) throw AgreedError(reported, kBadInputStatus);
  }
}

void agree_with_first(Transport& transport, const std::function<void()>& work) {
  agree(transport, [&] {
    if (transport.rank() == 0) work();
  });
}

}  // namespace graft
