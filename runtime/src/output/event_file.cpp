#include "runtime/src/output/event_file.hpp"

#include <bit>
#include <chrono>

#include "core/src/util/archive.hpp"

/// The file is a sequence of TFRecords, each of which holds an Event of TensorFlow's event.proto.
namespace graft {
namespace {

/// A TFRecord's checksum: CRC-32C, rotated and shifted.
std::string record_checksum(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
  }
  return serialize(std::rotr(~crc, 15) + 0xA282EAD8U);
}

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kWithLength = 2, kFixed32 = 5 };

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string message_field(int number, WireType type, const std::string& bytes) {
  return varint((8 * number) + type) + (type == kWithLength ? varint(bytes.size()) : "") + bytes;
}

/// A Summary's `value`, with its `tag` and `simple_value`.
std::string scalar_summary(const std::string& tag, double value) {
  return message_field(
      1, kWithLength,
      message_field(1, kWithLength, tag) + message_field(2, kFixed32, serialize(static_cast<float>(value))));
}

}  // namespace

EventFile::EventFile(const std::filesystem::path& folder) : file_(folder / kName, std::ios::binary) {
  constexpr int kFileVersion = 3;
  write_event(0, message_field(kFileVersion, kWithLength, "brain.Event:2"));
}

bool EventFile::add(const EpochRecord& record) {
  constexpr int kSummary = 5;
  std::string scalars = scalar_summary("loss/train", record.loss) + scalar_summary("lr", record.lr) +
                        scalar_summary("seconds/train", record.train_seconds);
  for (const Figure& figure : record.figures) {
    const std::size_t joint = figure.name.find('_');
    scalars += scalar_summary(figure.name.substr(joint + 1) + "/" + figure.name.substr(0, joint), figure.value);
  }
  write_event(record.epoch, message_field(kSummary, kWithLength, scalars));
  return file_.good();
}

void EventFile::write_event(std::int64_t step, const std::string& content) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string event =
      message_field(1, kFixed64, serialize(now.count())) + message_field(2, kVarint, varint(step)) + content;
  const std::string length = serialize(std::uint64_t{event.size()});
  file_ << length << record_checksum(length) << event << record_checksum(event) << std::flush;
}

}  // namespace graft
