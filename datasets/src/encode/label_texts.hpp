#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// A column of labels as text. They are numbers if all are, and class names otherwise.
class LabelTexts {
 public:
  void add(const std::string& text, std::optional<double> number);
  /// Sets the width, values and names.
  void finish(RawLabels& labels, const ReadRequest& request);

 private:
  struct Text {
    std::string text;
    std::optional<double> number;
    Index first_row = 0;
    std::int64_t rows = 0;
    bool is_unlabelled = false;
  };

  void mark_listed(RawLabels& labels, const DatasetOptions& options);
  void mark_missing_among_names(const RawLabels& labels, const DatasetOptions& options);
  void ask_of_doubtful(const RawLabels& labels, const DatasetOptions& options, bool are_names) const;
  bool take_signs(RawLabels& labels, const DatasetOptions& options) const;
  void spell_alike(bool several, ReadingLog& log);

  std::unordered_map<std::string, Index> codes_;
  std::vector<Text> texts_;  // by code
  std::vector<Index> rows_;
};

/// Whether dataset.unlabelled has the empty text, and so lists all values that mean no label: -1 and nan are then
/// classes.
bool lists_all_unlabelled(const DatasetOptions& options);

/// The override that adds `value` to dataset.unlabelled.
std::string unlabelled_text(const DatasetOptions& options, const std::string& value);

}  // namespace graft
