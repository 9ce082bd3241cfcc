#include "runtime/src/task/vertex_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "comm/src/transport/control.hpp"
#include "core/src/io/array_file.hpp"

namespace graft {
namespace {

std::int64_t rows_per_slice(std::int64_t width) { return 1 + ((1 << 20) / width); }

std::int64_t total_width(std::span<const ConstMatrix> parts) {
  std::int64_t width = 0;
  for (const ConstMatrix& part : parts) width += part.width;
  return width;
}

/// Rows in the order of their vertices. One without any ends a rank's part.
using Slice = OwnedRows;

void for_each_slice(std::span<const GlobalId> ids, std::span<const ConstMatrix> own, std::int64_t width,
                    const auto& visit) {
  std::vector<Index> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index row) { return ids[row]; });
  Slice slice;
  for (const Index row : order) {
    slice.ids.push_back(ids[row]);
    for (const ConstMatrix& part : own) slice.values.insert(slice.values.end(), part.row(row), part.row(row + 1));
    if (std::ssize(slice.ids) == rows_per_slice(width) || row == order.back()) visit(std::exchange(slice, {}));
  }
}

}  // namespace

void gather_vertex_rows(Transport& transport, std::span<const GlobalId> ids, const std::vector<ConstMatrix>& own,
                        const VertexRowSink& sink) {
  const std::int64_t width = total_width(own);
  if (transport.rank() != 0) {
    receive_bytes(transport, kFirstRank);  // its turn
    for_each_slice(ids, own, width, [&](const Slice& slice) { send_bytes(transport, kFirstRank, serialize(slice)); });
    send_bytes(transport, kFirstRank, serialize(Slice()));
    return;
  }

  const auto take = [&](const Slice& slice) {
    for (std::size_t row = 0; row < slice.ids.size(); ++row)
      sink(to_integer(slice.ids[row]), std::span(slice.values).subspan(row * width, width));
  };
  for_each_slice(ids, own, width, take);
  for (const Rank peer : ranks_between(1, transport.size())) {
    send_bytes(transport, peer, "");
    for (Slice slice; !(slice = receive_value<Slice>(transport, peer)).ids.empty();) take(slice);
  }
}

void write_vertex_rows(Transport& transport, const std::filesystem::path& path, std::int64_t vertices,
                       std::span<const GlobalId> ids, const std::vector<ConstMatrix>& own) {
  if (transport.rank() != 0) return gather_vertex_rows(transport, ids, own, {});
  ArrayWriter file(path, {}, {vertices, total_width(own)});
  std::int64_t next = 0;
  gather_vertex_rows(transport, ids, own, [&](std::int64_t vertex, std::span<const float> row) {
    if (std::exchange(next, vertex + 1) != vertex) file.seek(vertex * std::ssize(row));
    file.write(std::as_bytes(row));
  });
  file.commit_to_disk();
}

void read_vertex_rows(const std::filesystem::path& path, const VertexRowSink& visit) {
  ArrayFile file(open_file(path));
  const std::int64_t vertices = file.shape().front();
  const std::int64_t width = file.shape().back();
  std::vector<float> slice;
  for (std::int64_t vertex = 0; vertex < vertices; ++vertex) {
    const std::int64_t row = vertex % rows_per_slice(width);
    if (row == 0) {
      slice.resize(std::min(rows_per_slice(width), vertices - vertex) * width);
      file.read_rows(vertex, slice);
    }
    visit(vertex, std::span(slice).subspan(row * width, width));
  }
}

}  // namespace graft
