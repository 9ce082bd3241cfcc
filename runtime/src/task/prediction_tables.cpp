#include "runtime/src/task/prediction_tables.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/kernels/loss.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/table_writer.hpp"
#include "runtime/src/task/vertex_names.hpp"
#include "runtime/src/task/vertex_rows.hpp"

namespace graft {
namespace {

/// With more classes, a column for each would make a table that nothing opens; logits.npy has their scores.
constexpr std::int64_t kMostProbabilities = 1000;

std::string labels_where(const DataSchema& schema, const auto& holds) {
  std::string names;
  for (std::int64_t output = 0; output < schema.outputs; ++output) {
    if (holds(output)) names += (names.empty() ? "" : "|") + schema.output_name(output);
  }
  return names;
}

/// Each `add` function appends its cells to the row, and for the first row also names their columns.
class PredictionTable {
 public:
  PredictionTable(const PredictionFiles& files, const DataSchema& schema)
      : path_(files.folder / ("predictions." + name_of(files.format))),
        schema_(&schema),
        answers_(files.prediction_context),
        ids_(files, schema.labels_pairs),
        classes_(schema.output_names),
        label_classes_(answers_->schema.output_names) {}

  /// `place` is that among the dataset's rows of labels.
  void add_row(std::int64_t place, std::span<const float> scores) {
    const Subjects& subjects = answers_->subjects;
    const std::int64_t vertex = subjects.size() > 0 ? subjects.vertices[place] : place;
    const bool is_pair = !subjects.targets.empty();
    row_.clear();
    add([&] { return ids_.column(is_pair ? "source" : "id"); }, ids_(vertex));
    if (is_pair) add([&] { return ids_.column("target"); }, ids_(subjects.targets[place]));
    if (!subjects.times.empty()) add_text("time", time_text(subjects.times[place], schema_->times.are_dates));
    if (schema_->task == LabelKind::multiclass) add_class(scores);
    if (schema_->task == LabelKind::multilabel) add_labels(scores);
    if (schema_->task == LabelKind::regression) add_numbers("prediction", scores);
    add_answer(place);
    add_split(place);
    if (!schema_->thresholds.log_odds.empty()) add_decision(scores);

    ids_.add_type(vertex, row_);
    if (is_pair) ids_.add_type(subjects.targets[place], row_);
    if (!table_) {
      ids_.add_type_column(is_pair ? "source_type" : "type", columns_);
      if (is_pair) ids_.add_type_column("target_type", columns_);
      table_ = create_table(path_, columns_);
    }
    table_->add(row_);
  }

  void commit() { table_->commit(); }

 private:
  void add(const auto& column, OutputCell cell) {
    if (!table_) columns_.push_back(column());
    row_.push_back(std::move(cell));
  }

  void add_text(const char* name, OutputCell cell) {
    add([&] { return OutputColumn{name}; }, std::move(cell));
  }

  void add_probabilities(const auto& probability) {
    for (std::int64_t output = 0; schema_->outputs <= kMostProbabilities && output < schema_->outputs; ++output)
      add([&] { return OutputColumn{"probability_" + schema_->output_name(output), OutputColumn::kDouble}; },
          probability(output));
  }

  void add_class(std::span<const float> scores) {
    const Index best = best_class(scores);
    const auto term = [&](std::int64_t output) { return std::exp(static_cast<double>(scores[output]) - scores[best]); };
    double sum = 0;
    for (std::int64_t output = 0; output < schema_->outputs; ++output) sum += term(output);
    add([&] { return classes_.column("prediction"); }, classes_(best));
    add([] { return OutputColumn{"probability", OutputColumn::kDouble, 4}; }, 1 / sum);
    add_probabilities([&](std::int64_t output) { return term(output) / sum; });
  }

  void add_labels(std::span<const float> scores) {
    add_text("prediction", labels_where(*schema_, [&](std::int64_t output) { return scores[output] > 0; }));
    add_probabilities([&](std::int64_t output) { return probability_of(scores[output]); });
  }

  void add_numbers(const std::string& name, std::span<const float> numbers) {
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      add([&] { return OutputColumn{at == 0 ? name : fmt::format("{}_{}", name, at + 1), OutputColumn::kFloat}; },
          std::isnan(numbers[at]) ? OutputCell() : OutputCell(numbers[at]));
    }
  }

  void add_answer(std::int64_t place) {
    const DataSchema& own = answers_->schema;
    if (answers_->labels.empty()) return add_text("label", {});
    const std::int64_t width = own.task == LabelKind::multiclass ? 1 : own.outputs;
    const auto labels = std::span(answers_->labels).subspan(place * width, width);
    if (own.task == LabelKind::regression) return add_numbers("label", labels);
    if (own.task == LabelKind::multilabel)
      return add_text("label", labels_where(own, [&](std::int64_t output) { return labels[output] == 1; }));
    add([&] { return label_classes_.column("label"); },
        std::isnan(labels[0]) ? OutputCell() : label_classes_(static_cast<Index>(labels[0])));
  }

  void add_split(std::int64_t place) {
    const SplitBits bits = answers_->splits.empty() ? 0 : answers_->splits[place];
    const auto* const split = std::ranges::find_if(kSplits, [&](Split one) { return (bits & bit_of(one)) != 0; });
    add_text("split",
             split == kSplits.end() ? OutputCell() : OutputCell(std::array{"train", "val", "test"}.at(*split)));
  }

  void add_decision(std::span<const float> scores) {
    const Thresholds& thresholds = schema_->thresholds;
    if (schema_->task == LabelKind::multilabel)
      return add_text("decision", labels_where(*schema_, [&](std::int64_t output) {
                        return scores[output] >= thresholds.log_odds[output];
                      }));
    const std::int64_t positive = thresholds.positive_class;
    const bool is_positive =
        static_cast<double>(scores[positive]) - scores[1 - positive] >= thresholds.log_odds.front();
    add([&] { return classes_.column("decision"); }, classes_(is_positive ? positive : 1 - positive));
  }

  std::filesystem::path path_;
  const DataSchema* schema_;
  const PredictionContext* answers_;
  VertexNames ids_;
  NameColumn classes_;
  NameColumn label_classes_;
  std::vector<OutputColumn> columns_;
  std::vector<OutputCell> row_;
  std::unique_ptr<RowWriter> table_;
};

}  // namespace

void write_prediction_table(const PredictionFiles& files, const std::filesystem::path& logits,
                            const DataSchema& schema) {
  PredictionTable table(files, schema);
  read_vertex_rows(
      logits, [&](std::int64_t row, std::span<const float> scores) { table.add_row(files.vertex_of(row), scores); });
  table.commit();
}

void write_embedding_table(const PredictionFiles& files, const std::filesystem::path& embeddings,
                           const std::filesystem::path& out) {
  const VertexNames ids(files);
  std::vector columns{ids.column("id"), OutputColumn{"embedding", OutputColumn::kVector}};
  ids.add_type_column("type", columns);
  const auto table = create_table(out, columns);
  read_vertex_rows(embeddings, [&](std::int64_t at, std::span<const float> embedding) {
    const Subjects& subjects = files.prediction_context->subjects;
    const std::int64_t vertex = subjects.size() > 0 ? subjects.vertices[at] : files.vertex_of(at);
    std::vector row{ids(vertex), OutputCell(embedding)};
    ids.add_type(vertex, row);
    table->add(row);
  });
  table->commit();
}

}  // namespace graft
