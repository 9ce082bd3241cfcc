#include <arrow/builder.h>
#include <arrow/io/file.h>
#include <arrow/table.h>
#include <arrow/table_builder.h>
#include <parquet/arrow/writer.h>

#include <array>

#include "datasets/src/table/parquet/arrow_status.hpp"
#include "datasets/src/table/parquet/module.hpp"

namespace graft {
namespace {

/// Adds a cell to its column.
struct CellAppender {
  arrow::ArrayBuilder* column;

  template <class Builder>
  Builder& as() const {
    return dynamic_cast<Builder&>(*column);
  }

  arrow::Status operator()(std::monostate /*none*/) const { return column->AppendNull(); }
  arrow::Status operator()(const std::string& text) const { return as<arrow::StringBuilder>().Append(text); }
  arrow::Status operator()(std::int64_t number) const { return as<arrow::Int64Builder>().Append(number); }
  arrow::Status operator()(float number) const { return as<arrow::FloatBuilder>().Append(number); }
  arrow::Status operator()(double number) const { return as<arrow::DoubleBuilder>().Append(number); }
  arrow::Status operator()(std::span<const float> vector) const {
    auto& lists = as<arrow::ListBuilder>();
    require_ok(lists.Append());
    return dynamic_cast<arrow::FloatBuilder&>(*lists.value_builder()).AppendValues(vector.data(), std::ssize(vector));
  }
};

class ArrowWriter final : public RowWriter {
 public:
  ArrowWriter(const std::string& path, std::span<const OutputColumn> columns)
      : stream_(value_of(arrow::io::FileOutputStream::Open(path))) {
    const std::array types{arrow::utf8(), arrow::int64(), arrow::float32(), arrow::float64(),
                           arrow::list(arrow::float32())};
    arrow::FieldVector fields;
    for (const OutputColumn& column : columns) fields.push_back(arrow::field(column.name, types.at(column.type)));
    rows_ = value_of(arrow::RecordBatchBuilder::Make(arrow::schema(fields), arrow::system_memory_pool()));
    file_ = value_of(parquet::arrow::FileWriter::Open(
        *rows_->schema(), arrow::system_memory_pool(), stream_,
        parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build()));
  }

  void add(std::span<const OutputCell> row) override {
    constexpr std::size_t kValuesInRowGroup = 2 << 20;
    for (int column = 0; const OutputCell& cell : row) {
      require_ok(std::visit(CellAppender{rows_->GetField(column++)}, cell));
      const auto* const vector = std::get_if<std::span<const float>>(&cell);
      values_ += vector != nullptr ? vector->size() : 1;
    }
    if (values_ >= kValuesInRowGroup) write_row_group();
  }

  void commit() override {
    if (values_ > 0) write_row_group();
    require_ok(file_->Close());
    require_ok(stream_->Close());
  }

 private:
  void write_row_group() {
    require_ok(file_->WriteTable(*value_of(arrow::Table::FromRecordBatches({value_of(rows_->Flush())}))));
    values_ = 0;
  }

  std::shared_ptr<arrow::io::FileOutputStream> stream_;
  std::unique_ptr<arrow::RecordBatchBuilder> rows_;
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  std::size_t values_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> create_with_arrow(const std::string& path, std::span<const OutputColumn> columns) {
  return std::make_unique<ArrowWriter>(path, columns);
}

}  // namespace graft
