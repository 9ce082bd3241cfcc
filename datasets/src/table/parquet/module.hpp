#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

/// Apache Arrow brings over a hundred libraries, which would cost every rank of every job 25 MiB and a slower start.
/// So the code that calls it is a module of its own, which is loaded at the first Parquet file. This is its interface.
/// Its failures are std::runtime_errors.
namespace graft {

struct PartColumn {
  std::string name;
  std::string type;  // as Arrow spells it
  bool is_readable = true;
  bool is_index = false;  // of a pandas DataFrame
};

/// One file, row by row. It holds a batch of rows at a time.
class RowReader {
 public:
  RowReader() = default;
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  virtual ~RowReader() = default;

  virtual const std::vector<PartColumn>& columns() const = 0;
  /// Whether pandas has left out an index that counts the rows from 0.
  virtual bool counts_rows() const { return false; }
  /// Sets a cell for each column. A null, and a value of a column that is not readable, is empty. False at the end.
  virtual bool next(std::span<std::string> cells) = 0;
};

struct OutputColumn {
  enum Type : std::uint8_t { kText, kInteger, kFloat, kDouble, kVector };

  std::string name;
  Type type = kText;
  int decimals = 0;  // that a kDouble has as text; 0: nine digits in all
};

/// A value of a column's type, or none.
using OutputCell = std::variant<std::monostate, std::string, std::int64_t, float, double, std::span<const float>>;

class RowWriter {
 public:
  RowWriter() = default;
  RowWriter(const RowWriter&) = delete;
  RowWriter& operator=(const RowWriter&) = delete;
  virtual ~RowWriter() = default;

  virtual void add(std::span<const OutputCell> row) = 0;
  virtual void commit() = 0;
};

struct ParquetModule {
  std::unique_ptr<RowReader> (*open)(const std::string& path);
  std::unique_ptr<RowWriter> (*create)(const std::string& path, std::span<const OutputColumn> columns);
};

/// The name under which the module exports its ParquetModule. A change to anything above needs a new one.
inline constexpr const char* kParquetModuleSymbol = "graft_parquet_module_2";

// Inside the module.
std::unique_ptr<RowReader> open_with_arrow(const std::string& path);
std::unique_ptr<RowWriter> create_with_arrow(const std::string& path, std::span<const OutputColumn> columns);

}  // namespace graft
