#pragma once

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <limits>

#include "core/src/util/text.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {

inline constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max() / 4;

/// Lines of words, where % starts a comment.
class WordFile {
 public:
  explicit WordFile(const std::filesystem::path& path) : file_(path) {}

  bool next_with_comments() {
    if (!file_.read_line(line_)) return false;
    split_words(line_, words_);
    return true;
  }
  bool next(bool skip_blank) {
    while (next_with_comments()) {
      if (words_.empty() ? !skip_blank : !words_.front().starts_with('%')) return true;
    }
    return false;
  }

  std::size_t size() const { return words_.size(); }
  std::string word(std::size_t index) const { return lower_case(words_[index]); }
  std::int64_t integer(std::size_t index, const char* meaning, std::int64_t least, std::int64_t most) const {
    const auto value = parse_integer(words_[index]);
    if (!value || *value < least || *value > most)
      fail(fmt::format("{} is {}; expected a whole number from {} to {}", meaning, quote(words_[index]), least, most));
    return *value;
  }

  Index vertex(std::size_t index, std::int64_t vertices) const {
    return static_cast<Index>(integer(index, "a vertex", 1, vertices) - 1);
  }
  float weight(std::size_t index) const {
    const auto value = parse_number(words_[index]);
    if (!value) fail(fmt::format("a weight is {}; expected a number", quote(words_[index])));
    return static_cast<float>(*value);
  }
  Location where() const { return file_.where(); }
  [[noreturn]] void fail(const std::string& message) const { throw InputError(where(), message); }

 private:
  TextFile file_;
  std::string line_;
  std::vector<std::string_view> words_;
};

}  // namespace graft
