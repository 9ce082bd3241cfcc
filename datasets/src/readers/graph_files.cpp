#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/table/text_file.hpp"

/// Files that hold a graph alone: METIS, Matrix Market and NeutronStar's.
namespace graft {
namespace {

constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max() / 4;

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

}  // namespace

NumberedGraph read_metis(const std::filesystem::path& path) {
  WordFile file(path);
  if (!file.next(true) || file.size() < 2 || file.size() > 4)
    file.fail("expected the header of a METIS graph: vertices, edges, and optionally fmt and ncon");
  const Location header = file.where();
  const std::int64_t vertices = file.integer(0, "the number of vertices", 1, kMaxVertices);
  const std::int64_t claimed = file.integer(1, "the number of edges", 0, kNoLimit);
  const std::int64_t code = file.size() > 2 ? file.integer(2, "fmt", 0, 111) : 0;
  if (code % 10 > 1 || code / 10 % 10 > 1) file.fail(fmt::format("fmt is {}; expected three digits of 0 or 1", code));
  const std::int64_t constraints = file.size() > 3 ? std::max<std::int64_t>(1, file.integer(3, "ncon", 0, 1024)) : 1;
  const std::size_t leading = (code / 100) + (code / 10 % 10 * constraints);  // a size, and the vertex's weights
  const std::size_t stride = 1 + (code % 10);

  EdgeSpool edges(path.string());
  std::uint64_t asymmetry = 0;
  std::int64_t loops = 0;
  Index vertex = 0;
  for (; vertex < vertices && file.next(false); ++vertex) {
    if (file.size() < leading || (file.size() - leading) % stride != 0)
      file.fail(
          fmt::format("the line has {} numbers; under fmt {:03} it has {} of the vertex and {} for each neighbour",
                      file.size(), code, leading, stride));
    for (std::size_t at = leading; at < file.size(); at += stride) {
      const Index other = file.vertex(at, vertices);
      edges.add({other, vertex, stride == 2 ? file.weight(at + 1) : 1});
      asymmetry += mix(mix(0, vertex), other) - mix(mix(0, other), vertex);
      loops += other == vertex ? 1 : 0;
    }
  }

  if (file.next(true))
    file.fail(fmt::format("the header's {} vertices have ended; correct it, and note that an empty line is a vertex",
                          vertices));
  // An editor may have trimmed the empty line of a last, isolated vertex.
  if (vertex + 1 < vertices || (edges.size() != 2 * claimed && edges.size() + loops != 2 * claimed)) {
    throw InputError(header, fmt::format("the header claims {} vertices and {} edges, and the file holds {} and {}; it "
                                         "is truncated, or the header is wrong",
                                         vertices, claimed, vertex, static_cast<double>(edges.size()) / 2));
  }
  if (asymmetry != 0) throw InputError({path}, "some edge is listed at only one of its ends; METIS lists each at both");
  return {static_cast<Index>(vertices), 1, edges.list()};
}

NumberedGraph read_matrix_market(const std::filesystem::path& path, bool weights_are_used) {
  WordFile file(path);
  while (file.next_with_comments() && file.size() == 0) {
  }
  if (file.size() != 5 || !file.word(0).ends_with("%matrixmarket") || file.word(1) != "matrix")
    file.fail("expected a first line such as: %%MatrixMarket matrix coordinate pattern general");
  if (file.word(2) != "coordinate")
    file.fail("this is a dense array, and no graph; a graph is a square matrix in coordinate form");
  const std::string field = file.word(3);
  const std::string symmetry = file.word(4);
  if (field == "complex" && weights_are_used)
    file.fail("complex values are no edge weights; set dataset.edge_weights=false to take the pattern as the graph");
  if (field != "pattern" && field != "real" && field != "double" && field != "integer" && field != "complex")
    file.fail(fmt::format("the field is {}; expected pattern, integer or real", quote(field)));
  if (symmetry != "general" && symmetry != "symmetric" && symmetry != "skew-symmetric" && symmetry != "hermitian")
    file.fail(fmt::format("the symmetry is {}; expected general, symmetric or skew-symmetric", quote(symmetry)));
  const std::size_t words = field == "pattern" ? 2 : (field == "complex" ? 4 : 3);

  if (!file.next(true) || file.size() != 3) file.fail("expected the numbers of rows, columns and entries");
  const Location header = file.where();
  const std::int64_t vertices = file.integer(0, "the number of rows", 1, kMaxVertices);
  if (const std::int64_t columns = file.integer(1, "the number of columns", 1, kMaxVertices); columns != vertices)
    file.fail(fmt::format("the matrix is {} by {}, and so no graph; an adjacency matrix is square", vertices, columns));
  const std::int64_t claimed = file.integer(2, "the number of entries", 0, kNoLimit);

  EdgeSpool edges(path.string());
  std::int64_t entries = 0;
  for (; file.next(true); ++entries) {
    if (file.size() != words)
      file.fail(fmt::format("the line has {} numbers; an entry of a {} matrix has {}", file.size(), field, words));
    const Edge edge{file.vertex(0, vertices), file.vertex(1, vertices), words == 3 ? file.weight(2) : 1};
    edges.add(edge);
    if (symmetry != "general" && edge.source != edge.target)
      edges.add({edge.target, edge.source, symmetry == "skew-symmetric" && words == 3 ? -edge.weight : edge.weight});
  }

  if (entries != claimed)
    throw InputError(
        header,
        fmt::format("the header claims {} entries and the file holds {}; it is truncated, or the header is wrong",
                    claimed, entries));
  require_plausible(vertices, entries, header);
  return {static_cast<Index>(vertices), 1, edges.list()};
}

NumberedGraph read_neutronstar_edges(const std::filesystem::path& path) {
  constexpr std::int64_t kEdgeBytes = 2 * sizeof(std::uint32_t);
  const auto file = open_file(path);
  const std::int64_t count = file->size() / kEdgeBytes;
  if (file->size() % kEdgeBytes != 0)
    throw InputError(
        {path},
        "its size is no multiple of 8, so it is truncated or not pairs of uint32; a text table ends in .edges or .csv");
  EdgeSpool edges(path.string());
  std::int64_t vertices = 0;
  std::vector<std::uint32_t> ends;
  for (std::int64_t first = 0; first < count; first += kEdgesPerSlice) {
    ends.resize(2 * std::min(kEdgesPerSlice, count - first));
    file->read(first * kEdgeBytes, std::as_writable_bytes(std::span(ends)));
    vertices = std::max(vertices, std::int64_t{std::ranges::max(ends)} + 1);
    for (std::size_t at = 0; at < ends.size(); at += 2)
      edges.add({static_cast<Index>(ends[at]), static_cast<Index>(ends[at + 1])});
  }
  require_plausible(vertices, count, {path});
  return {static_cast<Index>(vertices), 0, edges.list()};
}

}  // namespace graft
