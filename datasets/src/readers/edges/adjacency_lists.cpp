#include "datasets/src/readers/edges/adjacency_lists.hpp"

#include "datasets/src/table/parted_table.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {
namespace {

using ListedIds = std::span<const std::string_view>;

/// Calls `visit(words, file)` on each line that is no comment, until that returns false.
void for_each_list(const std::filesystem::path& path, const auto& visit) {
  TextFile file(path);
  std::vector<std::string_view> words;
  for (std::string line; file.read_line(line);) {
    split_words(line, words);
    if (!words.empty() && !line.starts_with('#') && !line.starts_with('%') && !visit(ListedIds(words), file)) return;
  }
}

}  // namespace

bool holds_adjacency_lists(const std::filesystem::path& path, Toggle said) {
  constexpr std::int64_t kSampledLines = 1000;
  if (std::error_code absent; is_parquet(path) || std::filesystem::is_directory(path, absent)) return false;
  if (said != Toggle::automatic) return said == Toggle::on;
  std::set<std::size_t> lengths;
  for_each_list(path, [&](ListedIds words, const TextFile& file) {
    lengths.insert(words.size());
    if (std::ranges::all_of(words, [](std::string_view word) { return parse_integer(word).has_value(); }))
      return file.lines() < kSampledLines;
    lengths.clear();
    return false;
  });
  return lengths.size() >= 3;
}

EdgeList read_adjacency_lists(const std::filesystem::path& path, EndReader& ends) {
  EdgeSpool edges(path.string());
  for_each_list(path, [&](ListedIds words, const TextFile& file) {
    const Index source = ends.read(words.front(), 0, file);
    for (const std::string_view target : words.subspan(1)) edges.add({source, ends.read(target, 1, file)});
    return true;
  });
  return edges.list();
}

}  // namespace graft
