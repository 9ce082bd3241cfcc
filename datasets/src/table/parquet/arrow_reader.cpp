#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/float16.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/properties.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <functional>
#include <numeric>

#include "datasets/src/table/parquet/arrow_status.hpp"
#include "datasets/src/table/parquet/module.hpp"

namespace graft {
namespace {

/// Appends the text of an array's value, which is not null. It is empty for a type that has no text.
using CellWriter = std::function<void(std::int64_t, std::string&)>;

/// The shortest text that reads back as the same number. A whole one has all its digits, since it may be a key.
template <class Number>
void append_number(Number number, std::string& cell) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (number == std::trunc(number) && std::abs(number) < 0x1p53) return append_number(std::llround(number), cell);
  }
  std::array<char, 32> text{};
  cell.append(text.data(), std::to_chars(text.data(), std::to_address(text.end()), number).ptr);
}

void append_padded(std::int64_t number, std::size_t digits, std::string& cell) {
  const std::string text = std::to_string(number);
  cell.append(digits - std::min(digits, text.size()), '0').append(text);
}

std::int64_t ticks_in_second(arrow::TimeUnit::type unit) {
  return std::array{1, 1'000, 1'000'000, 1'000'000'000}.at(unit);
}

void append_date(std::int64_t days, std::string& cell) {
  constexpr std::int64_t kMostDays = 10'000'000;  // within the years that the calendar has
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(std::clamp(days, -kMostDays, kMostDays))));
  append_padded(static_cast<int>(date.year()), 4, cell);
  append_padded(static_cast<unsigned>(date.month()), 2, cell += '-');
  append_padded(static_cast<unsigned>(date.day()), 2, cell += '-');
}

void append_time(std::int64_t ticks, std::int64_t in_second, std::string& cell) {
  append_padded(ticks / in_second / 3600, 2, cell);
  append_padded(ticks / in_second / 60 % 60, 2, cell += ':');
  append_padded(ticks / in_second % 60, 2, cell += ':');
  if (ticks % in_second != 0) append_padded(ticks % in_second, std::to_string(in_second).size() - 1, cell += '.');
}

template <class Array>
const Array& as(const arrow::Array& array) {
  return dynamic_cast<const Array&>(array);
}

template <class Array>
CellWriter numbers(const arrow::Array& array) {
  return [&typed = as<Array>(array)](std::int64_t row, std::string& cell) { append_number(typed.Value(row), cell); };
}

template <class Array>
CellWriter decimals(const arrow::Array& array) {
  return [&typed = as<Array>(array)](std::int64_t row, std::string& cell) { cell += typed.FormatValue(row); };
}

/// Without the blanks at its ends, as a cell of a text file.
template <class Array>
CellWriter texts(const arrow::Array& array) {
  return [&typed = as<Array>(array)](std::int64_t row, std::string& cell) {
    std::string_view text = typed.GetView(row);
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
    text = text.substr(0, text.find_last_not_of(" \t") + 1);
    cell += text;
    std::replace(cell.end() - std::ssize(text), cell.end(), '\0', ' ');
  };
}

/// Some writers do not mark their text as such.
template <class Array>
CellWriter texts_if_utf8(const arrow::Array& array, const std::shared_ptr<arrow::DataType>& text_type) {
  return value_of(array.View(text_type))->ValidateFull().ok() ? texts<Array>(array) : nullptr;
}

template <class Array>
CellWriter times(const arrow::Array& array) {
  const std::int64_t in_second = ticks_in_second(dynamic_cast<const arrow::TimeType&>(*array.type()).unit());
  return [&typed = as<Array>(array), in_second](std::int64_t row, std::string& cell) {
    append_time(typed.Value(row), in_second, cell);
  };
}

CellWriter timestamps(const arrow::Array& array) {
  const std::int64_t in_second = ticks_in_second(dynamic_cast<const arrow::TimestampType&>(*array.type()).unit());
  return [&typed = as<arrow::TimestampArray>(array), in_second](std::int64_t row, std::string& cell) {
    const std::int64_t in_day = 86400 * in_second;
    const std::int64_t ticks = typed.Value(row) % in_day;
    append_date((typed.Value(row) / in_day) - (ticks < 0 ? 1 : 0), cell);
    append_time(ticks < 0 ? ticks + in_day : ticks, in_second, cell += ' ');
  };
}

/// In seconds, whichever unit the file has.
CellWriter durations(const arrow::Array& array) {
  const auto in_second =
      static_cast<double>(ticks_in_second(dynamic_cast<const arrow::DurationType&>(*array.type()).unit()));
  return [&typed = as<arrow::DurationArray>(array), in_second](std::int64_t row, std::string& cell) {
    append_number(static_cast<double>(typed.Value(row)) / in_second, cell);
  };
}

CellWriter uuids(const arrow::Array& storage) {
  return [&typed = as<arrow::FixedSizeBinaryArray>(storage)](std::int64_t row, std::string& cell) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    for (int at = 0; const unsigned char byte : typed.GetView(row)) {
      if (at == 4 || at == 6 || at == 8 || at == 10) cell += '-';
      cell += {kDigits[byte / 16], kDigits[byte % 16]};
      ++at;
    }
  };
}

CellWriter cell_writer_for(const arrow::Array& array);

/// Numbers as [1,2], and anything else as a|b.
template <class Array>
CellWriter lists(const arrow::Array& array) {
  const auto& typed = as<Array>(array);
  const arrow::Array& items = *typed.values();
  CellWriter spell_item = arrow::is_nested(items.type_id()) ? nullptr : cell_writer_for(items);
  if (!spell_item) return nullptr;
  const bool is_vector = arrow::is_numeric(items.type_id()) || arrow::is_decimal(items.type_id());

  return [&typed, &items, is_vector, spell = std::move(spell_item)](std::int64_t row, std::string& cell) {
    const std::int64_t first = typed.value_offset(row);
    if (is_vector) cell += '[';
    for (std::int64_t item = first; item < first + typed.value_length(row); ++item) {
      if (item > first) cell += is_vector ? ',' : '|';
      if (items.IsValid(item)) {
        spell(item, cell);
      } else if (is_vector) {
        cell += "nan";
      }
    }
    if (is_vector) cell += ']';
  };
}

CellWriter dictionary_values(const arrow::Array& array) {
  const auto& typed = as<arrow::DictionaryArray>(array);
  CellWriter spell_value = cell_writer_for(*typed.dictionary());
  if (!spell_value) return nullptr;
  return [&typed, spell = std::move(spell_value)](std::int64_t row, std::string& cell) {
    spell(typed.GetValueIndex(row), cell);
  };
}

/// The array must outlive it.
CellWriter cell_writer_for(const arrow::Array& array) {
  using arrow::Type;
  switch (array.type_id()) {
    case Type::NA:
      return [](std::int64_t, std::string&) {};
    case Type::BOOL:
      return [&typed = as<arrow::BooleanArray>(array)](std::int64_t row, std::string& cell) {
        cell += typed.Value(row) ? "true" : "false";
      };
    case Type::INT8:
      return numbers<arrow::Int8Array>(array);
    case Type::INT16:
      return numbers<arrow::Int16Array>(array);
    case Type::INT32:
      return numbers<arrow::Int32Array>(array);
    case Type::INT64:
      return numbers<arrow::Int64Array>(array);
    case Type::UINT8:
      return numbers<arrow::UInt8Array>(array);
    case Type::UINT16:
      return numbers<arrow::UInt16Array>(array);
    case Type::UINT32:
      return numbers<arrow::UInt32Array>(array);
    case Type::UINT64:
      return numbers<arrow::UInt64Array>(array);
    case Type::FLOAT:
      return numbers<arrow::FloatArray>(array);
    case Type::DOUBLE:
      return numbers<arrow::DoubleArray>(array);
    case Type::DURATION:
      return durations(array);
    case Type::HALF_FLOAT:
      return [&typed = as<arrow::HalfFloatArray>(array)](std::int64_t row, std::string& cell) {
        append_number(arrow::util::Float16::FromBits(typed.Value(row)).ToFloat(), cell);
      };
    case Type::DECIMAL32:
      return decimals<arrow::Decimal32Array>(array);
    case Type::DECIMAL64:
      return decimals<arrow::Decimal64Array>(array);
    case Type::DECIMAL128:
      return decimals<arrow::Decimal128Array>(array);
    case Type::DECIMAL256:
      return decimals<arrow::Decimal256Array>(array);
    case Type::STRING:
      return texts<arrow::StringArray>(array);
    case Type::LARGE_STRING:
      return texts<arrow::LargeStringArray>(array);
    case Type::STRING_VIEW:
      return texts<arrow::StringViewArray>(array);
    case Type::BINARY:
      return texts_if_utf8<arrow::BinaryArray>(array, arrow::utf8());
    case Type::LARGE_BINARY:
      return texts_if_utf8<arrow::LargeBinaryArray>(array, arrow::large_utf8());
    case Type::DATE32:
      return [&typed = as<arrow::Date32Array>(array)](std::int64_t row, std::string& cell) {
        append_date(typed.Value(row), cell);
      };
    case Type::TIME32:
      return times<arrow::Time32Array>(array);
    case Type::TIME64:
      return times<arrow::Time64Array>(array);
    case Type::TIMESTAMP:
      return timestamps(array);
    case Type::LIST:
      return lists<arrow::ListArray>(array);
    case Type::LARGE_LIST:
      return lists<arrow::LargeListArray>(array);
    case Type::FIXED_SIZE_LIST:
      return lists<arrow::FixedSizeListArray>(array);
    case Type::DICTIONARY:
      return dictionary_values(array);
    case Type::EXTENSION: {
      const auto& typed = as<arrow::ExtensionArray>(array);
      return typed.extension_type()->extension_name() == "arrow.uuid" ? uuids(*typed.storage())
                                                                      : cell_writer_for(*typed.storage());
    }
    default:
      return nullptr;
  }
}

/// pandas writes a DataFrame's index as the last columns, or only into the metadata if it is a range.
struct PandasIndex {
  struct Range {
    std::string name;
    std::int64_t next = 0;
    std::int64_t step = 1;
  };

  std::vector<std::string> columns;
  std::optional<Range> range;  // unless it only counts the rows
  bool counts_rows = false;
};

PandasIndex index_of(const arrow::Schema& schema, std::int64_t rows) {
  PandasIndex index;
  const std::string text = schema.metadata() ? schema.metadata()->Get("pandas").ValueOr("{}") : "{}";
  for (const nlohmann::json& level : nlohmann::json::parse(text).value("index_columns", nlohmann::json::array())) {
    if (level.is_string()) {
      index.columns.push_back(level);
      continue;
    }
    const PandasIndex::Range range{level.at("name").is_string() ? level.at("name").get<std::string>() : "",
                                   level.at("start").get<std::int64_t>(), level.at("step").get<std::int64_t>()};
    // Another program may have dropped rows and kept the metadata.
    const double length =
        std::ceil((level.at("stop").get<double>() - static_cast<double>(range.next)) / static_cast<double>(range.step));
    if (length != static_cast<double>(rows)) continue;
    index.counts_rows = range.name.empty() && range.next == 0 && range.step == 1;
    if (!index.counts_rows && schema.GetFieldByName(range.name) == nullptr) index.range = range;
  }
  return index;
}

/// An index comes first, as it does in pandas' CSV.
class ArrowReader final : public RowReader {
 public:
  explicit ArrowReader(const std::string& path) {
    constexpr std::int64_t kBatchRows = 4096;
    parquet::ReaderProperties properties(arrow::system_memory_pool());
    properties.enable_buffered_stream();
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties;
    arrow_properties.set_batch_size(kBatchRows);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_arrow_extensions_enabled(true);
    arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);  // nanoseconds end in 2262

    parquet::arrow::FileReaderBuilder builder;
    require_ok(builder.OpenFile(path, false, properties));
    file_ = value_of(builder.memory_pool(arrow::system_memory_pool())->properties(arrow_properties)->Build());
    batches_ = value_of(file_->GetRecordBatchReader());
    std::shared_ptr<arrow::Schema> schema;
    require_ok(file_->GetSchema(&schema));
    index_ = index_of(*schema, file_->parquet_reader()->metadata()->num_rows());
    const auto is_index = [&](int field) {
      return std::ranges::count(index_.columns, schema->field(field)->name()) > 0;
    };
    fields_.resize(schema->num_fields());
    std::iota(fields_.begin(), fields_.end(), 0);
    std::ranges::stable_partition(fields_, is_index);
    read_batch();
    if (index_.range) columns_.push_back({index_.range->name, "int64", true, true});
    for (const int field : fields_)
      columns_.push_back({schema->field(field)->name(), schema->field(field)->type()->ToString(),
                          !batch_ || writers_[field] != nullptr, is_index(field)});
  }

  const std::vector<PartColumn>& columns() const override { return columns_; }
  bool counts_rows() const override { return index_.counts_rows; }

  bool next(std::span<std::string> cells) override {
    while (batch_ && row_ == batch_->num_rows()) read_batch();
    if (!batch_) return false;
    if (index_.range)
      cells.front() = std::to_string(std::exchange(index_.range->next, index_.range->next + index_.range->step));
    for (std::size_t next = index_.range ? 1 : 0; const int field : fields_) {
      const std::size_t column = next++;
      cells[column].clear();
      if (!columns_[column].is_readable || arrays_[field]->IsNull(row_)) continue;
      if (!writers_[field])
        throw std::runtime_error("the binary column " + columns_[column].name +
                                 " starts as text, and goes on with other bytes");
      writers_[field](row_, cells[column]);
    }
    ++row_;
    return true;
  }

 private:
  void read_batch() {
    writers_.clear();
    row_ = 0;
    require_ok(batches_->ReadNext(&batch_));
    if (!batch_) return;
    require_ok(batch_->Validate());
    arrays_ = batch_->columns();
    for (const auto& array : arrays_) writers_.push_back(cell_writer_for(*array));
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::vector<PartColumn> columns_;
  PandasIndex index_;
  std::vector<int> fields_;  // the file's, in the order of the columns
  std::shared_ptr<arrow::RecordBatch> batch_;
  arrow::ArrayVector arrays_;
  std::vector<CellWriter> writers_;
  std::int64_t row_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> open_with_arrow(const std::string& path) { return std::make_unique<ArrowReader>(path); }

extern "C" [[gnu::visibility("default")]] const ParquetModule* graft_parquet_module_2() {
  static constexpr ParquetModule kModule{open_with_arrow, create_with_arrow};
  return &kModule;
}

}  // namespace graft
