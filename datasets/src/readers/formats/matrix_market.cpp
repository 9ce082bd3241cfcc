#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/word_file.hpp"

/// A sparse adjacency matrix in the Matrix Market format.
namespace graft {
namespace {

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

}  // namespace

Format matrix_market_format() {
  const auto read = [](const ReadRequest& request, const DatasetFiles& files) {
    return read_numbered_graph(request, files, {.format = "Matrix Market"},
                               [&] { return read_matrix_market(files.edges, request.options.edge_weights); });
  };
  return {.endings = {".mtx"}, .read = read};
}

}  // namespace graft
