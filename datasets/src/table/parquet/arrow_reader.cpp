#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/float16.h>
#include <parquet/arrow/reader.h>
#include <parquet/properties.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <functional>

#include "datasets/src/table/parquet/arrow_status.hpp"
#include "datasets/src/table/parquet/module.hpp"

namespace graft {
namespace {

/// Appends the text of an array's value, which is not null. It is empty for a type that has no text.
using Speller = std::function<void(std::int64_t, std::string&)>;

/// The shortest text that reads back as the same number.
void append_number(auto number, std::string& cell) {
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
Speller numbers(const arrow::Array& array) {
  return [&typed = as<Array>(array)](std::int64_t row, std::string& cell) { append_number(typed.Value(row), cell); };
}

template <class Array>
Speller decimals(const arrow::Array& array) {
  return [&typed = as<Array>(array)](std::int64_t row, std::string& cell) { cell += typed.FormatValue(row); };
}

/// Without the blanks at its ends, as a cell of a text file.
template <class Array>
Speller texts(const arrow::Array& array) {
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
Speller texts_if_utf8(const arrow::Array& array, const std::shared_ptr<arrow::DataType>& text_type) {
  return value_of(array.View(text_type))->ValidateFull().ok() ? texts<Array>(array) : nullptr;
}

template <class Array>
Speller times(const arrow::Array& array) {
  const std::int64_t in_second = ticks_in_second(dynamic_cast<const arrow::TimeType&>(*array.type()).unit());
  return [&typed = as<Array>(array), in_second](std::int64_t row, std::string& cell) {
    append_time(typed.Value(row), in_second, cell);
  };
}

Speller timestamps(const arrow::Array& array) {
  const std::int64_t in_second = ticks_in_second(dynamic_cast<const arrow::TimestampType&>(*array.type()).unit());
  return [&typed = as<arrow::TimestampArray>(array), in_second](std::int64_t row, std::string& cell) {
    const std::int64_t in_day = 86400 * in_second;
    const std::int64_t ticks = typed.Value(row) % in_day;
    append_date((typed.Value(row) / in_day) - (ticks < 0 ? 1 : 0), cell);
    append_time(ticks < 0 ? ticks + in_day : ticks, in_second, cell += ' ');
  };
}

Speller uuids(const arrow::Array& storage) {
  return [&typed = as<arrow::FixedSizeBinaryArray>(storage)](std::int64_t row, std::string& cell) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    for (int at = 0; const unsigned char byte : typed.GetView(row)) {
      if (at == 4 || at == 6 || at == 8 || at == 10) cell += '-';
      cell += {kDigits[byte / 16], kDigits[byte % 16]};
      ++at;
    }
  };
}

Speller speller_of(const arrow::Array& array);

/// Numbers as [1,2], and anything else as a|b.
template <class Array>
Speller lists(const arrow::Array& array) {
  const auto& typed = as<Array>(array);
  const arrow::Array& items = *typed.values();
  Speller spell_item = arrow::is_nested(items.type_id()) ? nullptr : speller_of(items);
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

Speller dictionary_values(const arrow::Array& array) {
  const auto& typed = as<arrow::DictionaryArray>(array);
  Speller spell_value = speller_of(*typed.dictionary());
  if (!spell_value) return nullptr;
  return [&typed, spell = std::move(spell_value)](std::int64_t row, std::string& cell) {
    spell(typed.GetValueIndex(row), cell);
  };
}

/// The array must outlive it.
Speller speller_of(const arrow::Array& array) {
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
      return numbers<arrow::DurationArray>(array);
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
                                                                      : speller_of(*typed.storage());
    }
    default:
      return nullptr;
  }
}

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
    for (const auto& field : batches_->schema()->fields())
      columns_.push_back({field->name(), field->type()->ToString()});
    read_batch();
    for (std::size_t column = 0; column < spellers_.size(); ++column)
      columns_[column].is_readable = spellers_[column] != nullptr;
  }

  const std::vector<ParquetColumn>& columns() const override { return columns_; }

  bool next(std::span<std::string> cells) override {
    while (batch_ && row_ == batch_->num_rows()) read_batch();
    if (!batch_) return false;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      cells[column].clear();
      if (!columns_[column].is_readable || arrays_[column]->IsNull(row_)) continue;
      if (!spellers_[column])
        throw std::runtime_error("the binary column " + columns_[column].name +
                                 " starts as text, and goes on with other bytes");
      spellers_[column](row_, cells[column]);
    }
    ++row_;
    return true;
  }

 private:
  void read_batch() {
    spellers_.clear();
    row_ = 0;
    require_ok(batches_->ReadNext(&batch_));
    if (!batch_) return;
    require_ok(batch_->Validate());
    arrays_ = batch_->columns();
    for (const auto& array : arrays_) spellers_.push_back(speller_of(*array));
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::vector<ParquetColumn> columns_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  arrow::ArrayVector arrays_;
  std::vector<Speller> spellers_;
  std::int64_t row_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> open_with_arrow(const std::string& path) { return std::make_unique<ArrowReader>(path); }

extern "C" [[gnu::visibility("default")]] const ParquetModule* graft_parquet_module_1() {
  static constexpr ParquetModule kModule{open_with_arrow, create_with_arrow};
  return &kModule;
}

}  // namespace graft
