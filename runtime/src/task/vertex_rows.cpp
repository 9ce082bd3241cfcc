#include "runtime/src/task/vertex_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "comm/src/transport/control.hpp"
#include "core/src/io/array_file.hpp"

namespace graft {
namespace {

std::int64_t rows_per_slice(std::int64_t width) { return 1 + ((1 << 20) / width); }

/// Rows in the order of their vertices. One without any ends a rank's part.
struct Slice {
  std::vector<GlobalId> ids;
  std::vector<float> values;
};

void fields(auto& archive, MaybeConst<Slice> auto& self) { archive(self.ids, self.values); }

void for_each_slice(std::span<const GlobalId> ids, ConstMatrix own, const auto& visit) {
  std::vector<Index> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index row) { return ids[row]; });
  Slice slice;
  for (const Index row : order) {
    slice.ids.push_back(ids[row]);
    slice.values.insert(slice.values.end(), own.row(row), own.row(row + 1));
    if (std::ssize(slice.ids) == rows_per_slice(own.width) || row == order.back()) visit(std::exchange(slice, {}));
  }
}

}  // namespace

void write_vertex_rows(Transport& transport, const std::filesystem::path& path, std::int64_t vertices,
                       std::span<const GlobalId> ids, ConstMatrix own) {
  if (transport.rank() != 0) {
    receive_bytes(transport, kFirstRank);  // its turn
    for_each_slice(ids, own, [&](const Slice& slice) { send_bytes(transport, kFirstRank, serialize(slice)); });
    send_bytes(transport, kFirstRank, serialize(Slice()));
    return;
  }

  ArrayWriter file(path, {}, {vertices, own.width});
  std::int64_t next = 0;
  const auto write = [&](const Slice& slice) {
    for (std::size_t row = 0; row < slice.ids.size(); ++row) {
      const std::int64_t vertex = to_integer(slice.ids[row]);
      if (std::exchange(next, vertex + 1) != vertex) file.seek(vertex * own.width);
      file.write(std::as_bytes(std::span(slice.values).subspan(row * own.width, own.width)));
    }
  };

  for_each_slice(ids, own, write);
  for (const Rank peer : ranks_between(1, transport.size())) {
    send_bytes(transport, peer, "");
    for (Slice slice; !(slice = receive_value<Slice>(transport, peer)).ids.empty();) write(slice);
  }
  file.commit();
}

void read_vertex_rows(const std::filesystem::path& path,
                      const std::function<void(std::int64_t, std::span<const float>)>& visit) {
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
