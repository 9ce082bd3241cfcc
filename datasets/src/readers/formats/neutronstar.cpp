#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/word_file.hpp"

/// NeutronStar's binary lists of edges.
namespace graft {
namespace {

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

}  // namespace

Format neutronstar_format() {
  const auto read = [](const ReadRequest& request, const DatasetFiles& files) {
    return read_numbered_graph(request, files, {.format = "NeutronStar"},
                               [&] { return read_neutronstar_edges(files.edges); });
  };
  return {.endings = {".edge", ".edge.self"}, .read = read};
}

}  // namespace graft
