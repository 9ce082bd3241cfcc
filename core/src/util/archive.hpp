#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/src/util/varint.hpp"

/// The binary form of messages and shard files. Numbers are stored as they lie in memory, a string, vector or map as a
/// 64-bit count and its elements, and a struct as the members that its `fields(archive, self)` overload names.
namespace graft {

static_assert(std::endian::native == std::endian::little, "Graft's files and messages are little-endian");

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
concept Sequence = requires(std::remove_const_t<T>& sequence) { sequence.resize(0); };

/// Lets one `fields` overload take `T` to read into and `const T` to write from.
template <class Self, class T>
concept MaybeConst = std::is_same_v<std::remove_const_t<Self>, T>;

/// How a vector of integers of several bytes is stored.
enum class Integers : std::uint8_t { plain, as_differences };

template <class T>
concept WideInteger = std::is_integral_v<T> && sizeof(T) > 1;

class ArchiveWriter {
 public:
  static std::string write(const auto&... values) { return write_with(Integers::plain, values...); }

  /// It counts first, so that large values are never moved.
  static std::string write_with(Integers integers, const auto&... values) {
    ArchiveWriter writer;
    writer.integers_ = integers;
    writer(values...);
    writer.bytes_.reserve(writer.counted_);
    writer.counts_ = false;
    writer(values...);
    return std::move(writer.bytes_);
  }

  void operator()(const auto&... values) { (put(values), ...); }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Scalar<T>) {
      append(&value, sizeof value);
    } else if constexpr (!Sequence<T>) {
      fields(*this, value);
    } else {
      put(std::uint64_t{value.size()});
      if constexpr (WideInteger<typename T::value_type>) {
        if (integers_ == Integers::as_differences) return put_differences(std::span(value));
      }
      if constexpr (Scalar<typename T::value_type>) {
        append(value.data(), value.size() * sizeof value[0]);
      } else {
        for (const auto& element : value) put(element);
      }
    }
  }
  template <class Key, class Value>
  void put(const std::map<Key, Value>& map) {
    put(std::uint64_t{map.size()});
    for (const auto& [key, value] : map) (*this)(key, value);
  }

  void put_differences(auto values) {
    counted_ += 3 * values.size();  // seldom too little
    if (!counts_) append_differences(values, bytes_);
  }

  void append(const void* data, std::size_t size) {
    counted_ += size;
    if (!counts_) bytes_.append(static_cast<const char*>(data), size);
  }

  Integers integers_ = Integers::plain;
  bool counts_ = true;
  std::size_t counted_ = 0;
  std::string bytes_;
};

class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view bytes, Integers integers = Integers::plain)
      : bytes_(bytes), integers_(integers) {}
  void operator()(auto&... values) { (get(values), ...); }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (Scalar<T>) {
      copy(&value, sizeof value);
    } else if constexpr (!Sequence<T>) {
      fields(*this, value);
    } else {
      std::uint64_t count = 0;
      get(count);
      require(count);
      value.resize(count);
      if constexpr (WideInteger<typename T::value_type>) {
        if (integers_ == Integers::as_differences) return take_differences(bytes_, std::span(value));
      }
      if constexpr (Scalar<typename T::value_type>) {
        copy(value.data(), count * sizeof value[0]);
      } else {
        for (auto& element : value) get(element);
      }
    }
  }
  template <class Key, class Value>
  void get(std::map<Key, Value>& map) {
    std::uint64_t count = 0;
    get(count);
    for (Key key{}; count > 0; --count) {
      get(key);
      get(map[key]);
    }
  }

  void require(std::size_t size) const {
    if (size > bytes_.size()) throw std::runtime_error("a serialized value ends early");
  }
  void copy(void* data, std::size_t size) {
    require(size);
    std::copy_n(bytes_.begin(), size, static_cast<char*>(data));
    bytes_.remove_prefix(size);
  }

  std::string_view bytes_;
  Integers integers_;
};

std::string serialize(const auto& value, Integers integers = Integers::plain) {
  return ArchiveWriter::write_with(integers, value);
}

template <class T>
T deserialize(std::string_view bytes, Integers integers = Integers::plain) {
  T value{};
  ArchiveReader{bytes, integers}(value);
  return value;
}

}  // namespace graft
