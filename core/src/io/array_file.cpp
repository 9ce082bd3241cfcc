#include "core/src/io/array_file.hpp"

#include <hwy/base.h>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include <graft/core/error.hpp>

#include "core/src/io/file_kind.hpp"
#include "core/src/util/archive.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::int64_t kMaxHeaderBytes = 1 << 16;
constexpr std::int64_t kWrittenHeaderBytes = 128;

template <class Stored, class T>
void convert_as(bool big_endian, std::span<const std::byte> stored, std::span<T> out) {
  const std::byte* next = stored.data();
  for (T& value : out) {
    std::array<std::byte, sizeof(Stored)> bytes{};
    std::memcpy(bytes.data(), next, bytes.size());
    next += bytes.size();
    if (big_endian) std::ranges::reverse(bytes);
    value = hwy::ConvertScalarTo<T>(std::bit_cast<Stored>(bytes));
  }
}

template <class One, class Two, class Four, class Eight, class T>
void convert_sized(ElementType type, std::span<const std::byte> stored, std::span<T> out) {
  if (type.bytes == 1) convert_as<One>(type.big_endian, stored, out);
  if (type.bytes == 2) convert_as<Two>(type.big_endian, stored, out);
  if (type.bytes == 4) convert_as<Four>(type.big_endian, stored, out);
  if (type.bytes == 8) convert_as<Eight>(type.big_endian, stored, out);
}

/// One stored element as UTF-8. A number comes in little-endian order.
std::string spell(ElementType type, const std::string& stored, const std::string& file) {
  if (type.kind == 'S') return stored.substr(0, stored.find('\0'));
  if (type.kind == 'U') {
    std::vector<double> codes(stored.size() / 4);
    convert_as<std::uint32_t>(type.big_endian, std::as_bytes(std::span(stored)), std::span(codes));
    try {
      return std::filesystem::path(std::u32string(codes.begin(), std::ranges::find(codes, 0))).string();
    } catch (const std::filesystem::filesystem_error&) {
      throw InputError({file}, "it holds text that is not Unicode; write it again");
    }
  }

  if (type.bytes == 8 && type.kind == 'i') return fmt::to_string(deserialize<std::int64_t>(stored));
  if (type.bytes == 8 && type.kind == 'u') return fmt::to_string(deserialize<std::uint64_t>(stored));
  double value = 0;
  convert_elements({type.kind, type.bytes}, std::as_bytes(std::span(stored)), std::span(&value, 1));
  return fmt::to_string(value);
}

}  // namespace

template <class T>
void convert_elements(ElementType type, std::span<const std::byte> stored, std::span<T> out) {
  if (type.kind == 'B') {
    convert_as<hwy::bfloat16_t>(type.big_endian, stored, out);
  } else if (type.kind == 'f') {
    convert_sized<std::uint8_t, hwy::float16_t, float, double>(type, stored, out);
  } else if (type.kind == 'i') {
    convert_sized<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(type, stored, out);
  } else {
    convert_sized<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type, stored, out);
  }
}
template void convert_elements(ElementType, std::span<const std::byte>, std::span<float>);

ArrayFile::ArrayFile(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {
  const auto take = [&](std::int64_t count) {
    if (data_offset_ + count > source_->size()) throw InputError({name()}, "the file is truncated; write it again");
    std::string text(count, '\0');
    source_->read(std::exchange(data_offset_, data_offset_ + count), std::as_writable_bytes(std::span(text)));
    return text;
  };
  const std::string start = take(std::ssize(kMagic) + 2);
  if (!start.starts_with(kMagic)) throw InputError({name()}, "not a .npy file; write it with numpy.save");
  const std::string length_bytes = take(start[kMagic.size()] == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  parse_header(take(std::min<std::int64_t>(length, kMaxHeaderBytes)));

  const std::int64_t room = (source_->size() - data_offset_) / type_.bytes;
  bool overflow = false;
  for (const std::int64_t extent : shape_) overflow = overflow || __builtin_mul_overflow(size_, extent, &size_);
  if (overflow || size_ > room) {
    throw InputError({name()},
                     fmt::format("the file is truncated: its shape is {} but it holds {} values; write it again",
                                 shape_text(), room));
  }
}

ArrayFile::ArrayFile(std::string name, const MemoryArray& array)
    : source_(open_memory(std::move(name), array.bytes)), shape_(array.shape), column_major_(array.column_major) {
  parse_dtype(array.dtype);
  for (const std::int64_t extent : shape_) size_ *= extent;
}

void ArrayFile::parse_header(const std::string& header) {
  // The header is a Python dict, which is YAML once its tuples are lists.
  std::string yaml = header;
  std::ranges::replace(yaml, '(', '[');
  std::ranges::replace(yaml, ')', ']');
  std::erase(yaml, 'L');  // Python 2 wrote long integers as 2708L
  std::string descr;
  try {
    const YAML::Node fields = YAML::Load(yaml);
    descr = fields["descr"].Scalar();
    column_major_ = fields["fortran_order"].as<bool>();
    shape_ = fields["shape"].as<std::vector<std::int64_t>>();
    if (std::ranges::any_of(shape_, [](std::int64_t extent) { return extent < 0; })) throw YAML::Exception({}, "");
  } catch (const YAML::Exception&) {
    throw InputError({name()}, "the .npy header is damaged; write the file again");
  }
  parse_dtype(descr);
}

void ArrayFile::parse_dtype(const std::string& descr) {
  constexpr std::int64_t kLongestText = 1 << 28;  // the encodings of a wide table are one
  if (descr.size() > 2 && (descr[1] == 'S' || descr[1] == 'U')) {
    if (const auto length = parse_integer(std::string_view(descr).substr(2));
        length && *length > 0 && *length <= kLongestText) {
      type_ = {descr[1], static_cast<int>(*length) * (descr[1] == 'U' ? 4 : 1), descr[0] == '>'};
      return;
    }
  }

  if (descr.ends_with('O')) {
    throw InputError({name()}, fmt::format("this is a Python pickle: an array of objects. If they are text or numbers, "
                                           "convert the array with astype. {}",
                                           kPickleRemedy));
  }
  constexpr std::array kKnown{"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"};
  if (descr.size() != 3 || std::ranges::find(kKnown, descr.substr(1)) == kKnown.end()) {
    throw InputError(
        {name()},
        fmt::format("the dtype '{}' is not boolean, integer, float or text; convert the array with astype", descr));
  }
  type_ = {descr[1], descr[2] - '0', descr[0] == '>'};
}

std::string ArrayFile::shape_text() const { return fmt::format("({})", fmt::join(shape_, ", ")); }

template <class T>
void ArrayFile::read(std::int64_t first, std::span<T> out) {
  if (type_.is_text()) throw InputError({name()}, "it holds text where numbers belong; convert the array with astype");
  const std::int64_t offset = data_offset_ + (first * type_.bytes);
  if (type_.kind == 'f' && type_.bytes == sizeof(T) && !type_.big_endian) {
    source_->read(offset, std::as_writable_bytes(out));
    return;
  }
  std::vector<std::byte> stored(out.size() * type_.bytes);
  source_->read(offset, stored);
  convert_elements(type_, stored, out);
}
template void ArrayFile::read(std::int64_t, std::span<double>);
template void ArrayFile::read(std::int64_t, std::span<float>);

void ArrayFile::read_rows(std::int64_t first, std::span<float> out) {
  const std::int64_t width = size_ / shape_.front();
  if (!column_major_) {
    read(first * width, out);
    return;
  }
  if (!source_->seekable()) source_ = spool(*source_);
  std::vector<float> values(out.size() / width);
  for (std::int64_t column = 0; column < width; ++column) {
    read((column * shape_.front()) + first, std::span(values));
    for (std::int64_t row = 0; row < std::ssize(values); ++row) out[(row * width) + column] = values[row];
  }
}

std::vector<std::string> ArrayFile::read_text() {
  std::vector<std::string> texts;
  std::string stored(size_ == 0 ? 0 : type_.bytes, '\0');
  const auto bytes = std::as_writable_bytes(std::span(stored));
  for (std::int64_t at = 0; at < size_; ++at) {
    source_->read(data_offset_ + (at * type_.bytes), bytes);
    if (type_.big_endian && !type_.is_text()) std::ranges::reverse(stored);
    texts.push_back(spell(type_, stored, name()));
  }
  return texts;
}

ArrayWriter::ArrayWriter(const std::filesystem::path& path, ElementType type, const std::vector<std::int64_t>& shape)
    : file_(path), element_bytes_(type.bytes) {
  const std::string header = fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({},)}}", type.kind,
                                         type.bytes, fmt::join(shape, ", "));
  constexpr char kLength = kWrittenHeaderBytes - kMagic.size() - 4;
  file_.write(std::string(kMagic) + std::string{1, 0, kLength, 0} + fmt::format("{:{}}\n", header, kLength - 1));
}

void ArrayWriter::write(std::span<const std::byte> data) {
  file_.write({reinterpret_cast<const char*>(data.data()), data.size()});
}

void ArrayWriter::seek(std::int64_t element) { file_.seek(kWrittenHeaderBytes + (element * element_bytes_)); }

void write_text_array(const std::filesystem::path& path, std::span<const std::string> texts) {
  std::size_t longest = 1;
  for (const std::string& text : texts) longest = std::max(longest, text.size());
  ArrayWriter writer(path, {'S', static_cast<int>(longest)}, {std::ssize(texts)});
  for (std::string text : texts) {
    text.resize(longest);
    writer.write(std::as_bytes(std::span(text)));
  }
  writer.commit();
}

}  // namespace graft
