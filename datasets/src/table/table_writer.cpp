#include "datasets/src/table/table_writer.hpp"

#include <spdlog/fmt/fmt.h>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/parquet/parquet_file.hpp"
#include "datasets/src/table/parted_table.hpp"

namespace graft {
namespace {

class CsvWriter final : public RowWriter {
 public:
  CsvWriter(const std::filesystem::path& path, std::span<const OutputColumn> columns)
      : file_(path), columns_(columns.begin(), columns.end()) {
    for (const OutputColumn& column : columns) line_ += csv_cell(column.name) + ',';
    end_line();
  }

  void add(std::span<const OutputCell> row) override {
    const auto out = std::back_inserter(line_);
    for (std::size_t column = 0; const OutputCell& cell : row) {
      const int decimals = columns_[column++].decimals;
      if (const auto* const text = std::get_if<std::string>(&cell)) line_ += csv_cell(*text);
      if (const auto* const whole = std::get_if<std::int64_t>(&cell)) fmt::format_to(out, "{}", *whole);
      if (const auto* const single = std::get_if<float>(&cell)) fmt::format_to(out, "{}", *single);
      if (const auto* const number = std::get_if<double>(&cell))
        decimals > 0 ? fmt::format_to(out, "{:.{}f}", *number, decimals) : fmt::format_to(out, "{:.9g}", *number);
      line_ += ',';
    }
    end_line();
  }

  void commit() override { file_.commit(); }

 private:
  void end_line() {
    line_.back() = '\n';
    file_.write(line_);
    line_.clear();
  }

  OutputFile file_;
  std::vector<OutputColumn> columns_;
  std::string line_;
};

class ParquetWriter final : public RowWriter {
 public:
  ParquetWriter(const std::filesystem::path& path, std::span<const OutputColumn> columns)
      : path_(path), partial_(path.string() + ".partial"), rows_(parquet_module(path).create(partial_, columns)) {}
  ParquetWriter(const ParquetWriter&) = delete;
  ParquetWriter& operator=(const ParquetWriter&) = delete;
  ~ParquetWriter() override {
    std::error_code absent;
    std::filesystem::remove(partial_, absent);
  }

  void add(std::span<const OutputCell> row) override { rows_->add(row); }

  void commit() override {
    rows_->commit();
    std::filesystem::rename(partial_, path_);
  }

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_;
  std::unique_ptr<RowWriter> rows_;
};

}  // namespace

std::unique_ptr<RowWriter> create_table(const std::filesystem::path& path, std::span<const OutputColumn> columns) {
  if (is_parquet(path)) return std::make_unique<ParquetWriter>(path, columns);
  return std::make_unique<CsvWriter>(path, columns);
}

}  // namespace graft
