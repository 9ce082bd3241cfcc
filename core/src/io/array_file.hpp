#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/src/io/byte_source.hpp"
#include "core/src/io/files.hpp"
#include "core/src/io/memory_array.hpp"

namespace graft {

/// A stored type, in NumPy's terms: `kind` is b, i, u or f; S or U for text; and B for bfloat16.
struct ElementType {
  char kind = 'f';
  int bytes = 4;
  bool big_endian = false;

  bool is_text() const { return kind == 'S' || kind == 'U'; }
};

/// Converts stored elements to float or double.
template <class T>
void convert_elements(ElementType type, std::span<const std::byte> stored, std::span<T> out);

/// A NumPy array of booleans, integers, floats or text, of either byte order and either layout, read in pieces.
class ArrayFile {
 public:
  /// Reads the header, and refuses one that claims more than the source holds.
  explicit ArrayFile(std::unique_ptr<ByteSource> source);
  ArrayFile(std::string name, const MemoryArray& array);

  const std::string& name() const { return source_->name(); }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  std::string shape_text() const;
  ElementType type() const { return type_; }
  bool column_major() const { return column_major_; }
  std::int64_t size() const { return size_; }

  /// Reads elements in the order in which they are stored. T is float or double.
  template <class T>
  void read(std::int64_t first, std::span<T> out);

  /// Reads whole rows of a matrix, row-major whatever the layout of the file.
  void read_rows(std::int64_t first, std::span<float> out);

  /// All elements as UTF-8; numbers are spelled out.
  std::vector<std::string> read_text();

 private:
  void parse_header(const std::string& header);
  void parse_dtype(const std::string& descr);

  std::unique_ptr<ByteSource> source_;
  std::vector<std::int64_t> shape_;
  ElementType type_;
  bool column_major_ = false;
  std::int64_t size_ = 1;
  std::int64_t data_offset_ = 0;
};

/// Writes a row-major .npy file in pieces. It appears under its name on `commit`.
class ArrayWriter {
 public:
  ArrayWriter(const std::filesystem::path& path, ElementType type, const std::vector<std::int64_t>& shape);

  void write(std::span<const std::byte> data);
  template <class T>
  void write(const std::vector<T>& values) {
    write(std::as_bytes(std::span(values)));
  }
  /// Where the next write goes, in elements.
  void seek(std::int64_t element);
  void commit() { file_.commit(); }
  void commit_to_disk() { file_.commit_to_disk(); }

 private:
  OutputFile file_;
  std::int64_t element_bytes_;
};

/// `kind` is that of ElementType, and T has the elements' size.
template <class T>
void write_array(const std::filesystem::path& path, char kind, const std::vector<std::int64_t>& shape,
                 const std::vector<T>& values) {
  ArrayWriter writer(path, {kind, sizeof(T)}, shape);
  writer.write(values);
  writer.commit();
}

/// Writes UTF-8 as an array of byte strings.
void write_text_array(const std::filesystem::path& path, std::span<const std::string> texts);

}  // namespace graft
