#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "raw_dataset.hpp"

namespace graft {

/// A column of labels as text. They are numbers if all are, and class names otherwise.
class LabelTexts {
 public:
  void add(const std::string& text, std::optional<double> number);
  /// Sets the width, values and names. `task` is the value of dataset.task.
  void finish(RawLabels& labels, const std::string& task) const;

 private:
  struct Text {
    std::string text;
    std::optional<double> number;
    Index first_row = 0;
  };

  std::unordered_map<std::string, Index> codes_;
  std::vector<Text> texts_;  // by code
  std::vector<Index> rows_;
};

/// Decides the task, and checks the labels against it. Sets the dataset's labels, and its vocabulary's outputs.
void interpret_labels(RawLabels labels, const ReadRequest& request, Dataset& dataset);

}  // namespace graft
