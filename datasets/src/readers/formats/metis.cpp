#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/word_file.hpp"

/// The graph files of METIS.
namespace graft {
namespace {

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

}  // namespace

Format metis_format() {
  const auto read = [](const ReadRequest& request, const DatasetFiles& files) {
    return read_numbered_graph(request, files, {.format = "METIS", .direction = Undirected::messages},
                               [&] { return read_metis(files.edges); });
  };
  return {.endings = {".graph", ".mgraph", ".metis"}, .read = read};
}

}  // namespace graft
