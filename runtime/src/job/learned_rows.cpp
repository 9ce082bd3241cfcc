#include "runtime/src/job/learned_rows.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "comm/src/transport/control.hpp"
#include "core/src/util/hash.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/exchange/feature_store.hpp"
#include "runtime/src/job/saved_rows.hpp"
#include "runtime/src/task/vertex_rows.hpp"

namespace graft {
namespace {

/// Box and Muller's, from the two halves of a hash.
float normal_of(std::uint64_t hash) {
  const double radius = std::sqrt(-2 * std::log(std::ldexp(static_cast<double>(hash >> 32U) + 1, -32)));
  return static_cast<float>(radius) *
         std::cos(2 * std::numbers::pi_v<float> * std::ldexp(static_cast<float>(hash & 0xFFFFFFU), -24));
}

}  // namespace

LearnedRows::LearnedRows(Transport& transport, const Device& device, const DatasetInfo& info,
                         std::vector<GlobalId> owned, std::int64_t seed)
    : transport_(&transport), device_(&device), vertices_(info.vertices), owned_(std::move(owned)) {
  constexpr float kDeviation = 0.1F;
  const at::Tensor drawn = new_matrix(cpu_device(), std::ssize(owned_), info.schema.learned_width);
  const Matrix rows = matrix_of(drawn);
  const std::uint64_t key = hash_of(std::string_view(kLearnedRowsName), seed);
#pragma omp parallel for
  for (std::int64_t row = 0; row < rows.rows; ++row) {
    for (std::int64_t column = 0; column < rows.width; ++column)
      rows.row(row)[column] = kDeviation * normal_of(mix(mix(key, to_integer(owned_[row])), column));
  }
  values_ = drawn.to(torch_device(device)).requires_grad_();
}

at::Tensor LearnedRows::select(std::span<const Index> rows) {
  const at::Tensor positions = positions_on(*device_, rows);
  at::Tensor selected = values_.detach().index_select(0, positions);
  if (at::GradMode::is_enabled()) selection_ = {positions, selected.requires_grad_()};
  return selected;
}

void LearnedRows::fill(FeatureSource* source, FeatureInfo info, const std::vector<at::Tensor>& parts) const {
  broadcast(*transport_, info);
  std::vector<Index> row_of(owned_.size());
  std::iota(row_of.begin(), row_of.end(), 0);
  std::ranges::sort(row_of, {}, [&](Index row) { return owned_[row]; });
  std::vector<GlobalId> sorted = owned_;
  std::ranges::sort(sorted);

  std::vector<at::Tensor> on_host;
  on_host.reserve(parts.size());
  for (const at::Tensor& part : parts) on_host.push_back(part.cpu());
  stream_rows(*transport_, source, info, sorted, [&](Index first, ConstMatrix rows) {
    for (std::size_t part = 0; part < parts.size(); ++part) {
      const Matrix out = matrix_of(on_host[part]);
      for (Index at = 0; at < rows.rows; ++at)
        std::copy_n(rows.row(at) + (part * out.width), out.width, out.row(row_of[first + at]));
    }
  });
  for (std::size_t part = 0; part < parts.size() && device_->gpu() != nullptr; ++part) parts[part].copy_(on_host[part]);
}

void LearnedRows::start_from(FeatureSource* source) {
  FeatureInfo info;
  agree_with_first(*transport_, [&] { info = survey_features(*source, false, {}).info; });
  fill(source, info, {values_.detach()});
}

NamedTensor LearnedRows::gather(const at::Tensor& rows) const {
  const at::Tensor own = rows.detach().cpu();
  const std::int64_t width = own.size(1);
  NamedTensor all{kLearnedRowsName, {vertices_, width}};
  if (transport_->rank() == 0) all.values.resize(vertices_ * width);
  gather_vertex_rows(*transport_, owned_, {matrix_of(own)}, [&](std::int64_t vertex, std::span<const float> row) {
    std::ranges::copy(row, all.values.begin() + (vertex * width));
  });
  return all;
}

std::uint64_t LearnedRows::write(const std::filesystem::path& path, std::vector<at::Tensor> parts) const {
  std::vector<ConstMatrix> on_host;
  on_host.reserve(parts.size());
  for (at::Tensor& part : parts) on_host.emplace_back(matrix_of(part = part.cpu()));
  write_vertex_rows(*transport_, path, vertices_, owned_, on_host);
  return transport_->rank() == 0 ? hash_of_rows_file(path) : 0;
}

void LearnedRows::read(const std::filesystem::path& path, const std::vector<at::Tensor>& parts) const {
  std::shared_ptr<FeatureSource> source;
  FeatureInfo info;
  agree_with_first(*transport_, [&] {
    source = array_features(ArrayFile(open_file(path)));
    info = survey_features(*source, false, {}).info;
  });
  fill(source.get(), info, parts);
}

}  // namespace graft
