#include "datasets/src/data/tables.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/util/text.hpp"

namespace graft {

std::vector<EdgeList*> RawLinks::lists_beside(EdgeList& edges) {
  std::vector<EdgeList*> all{&edges};
  const auto add = [&](std::optional<EdgeList>& list) {
    if (list) all.push_back(&*list);
  };
  std::ranges::for_each(positives, add);
  std::ranges::for_each(negatives, add);
  add(non_edges);
  return all;
}

void Tables::add_labels(LabelTable table, const Location& where) {
  if (table.labels.width == 0) return;
  if (labels.labels.width > 0)
    throw InputError(where,
                     fmt::format("both {} and {} have labels, and a job predicts one type's; give one type a label",
                                 quote(vertices[labels.type].type), quote(vertices.back().type)));
  labels = std::move(table);
  labels.type = count_of(vertices) - 1;
}

}  // namespace graft
