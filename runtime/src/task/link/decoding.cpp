#include "runtime/src/task/link/decoding.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <unordered_map>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/model/decoders.hpp"
#include "runtime/src/ops/rule.hpp"

namespace graft {
namespace {

/// Without a gradient, a decoder gets this many values of each end at a time.
constexpr std::int64_t kValuesInCall = 1 << 20;

at::Tensor decode(Decoder& decoder, const at::Tensor& sources, const at::Tensor& targets, const at::Tensor& relations,
                  std::int64_t outputs) {
  const at::Tensor scores = decoder.forward_by_relation(sources, targets, relations);
  if (!scores.defined() || scores.numel() != sources.size(0) * outputs || scores.scalar_type() != at::kFloat)
    throw ContractError("a decoder must return one float32 score for each pair, or for each of its labels' outputs");
  return scores.reshape({sources.size(0), outputs});
}

/// By row: the rows that it is paired with, each weighted with that pair's gradient.
Csr partners_of(const PairRows& pairs, std::span<const float> gradients, Index rows) {
  Csr partners{std::vector<std::int64_t>(rows + 1), std::vector<Index>(2 * gradients.size()),
               std::vector<float>(2 * gradients.size())};
  for (const std::vector<Index>* ends : {&pairs.sources, &pairs.targets}) {
    for (const Index row : *ends) ++partners.offsets[row + 1];
  }
  std::partial_sum(partners.offsets.begin(), partners.offsets.end(), partners.offsets.begin());

  std::vector<std::int64_t> next = partners.offsets;
  const auto add = [&](Index row, Index partner, float gradient) {
    partners.columns[next[row]] = partner;
    partners.weights[next[row]++] = gradient;
  };
  for (Index pair = 0; pair < pairs.size(); ++pair) {
    add(pairs.sources[pair], pairs.targets[pair], gradients[pair]);
    add(pairs.targets[pair], pairs.sources[pair], gradients[pair]);
  }
  return partners;
}

/// The pairs are new in each update, so each call has a Device of its own for them.
at::Tensor dot_products(const Device& device, const at::Tensor& table, PairRows rows) {
  const auto pairs = std::make_shared<const PairRows>(std::move(rows));
  const auto forward = [&device, pairs](const Rule::Tensors& in) {
    at::Tensor scores = new_matrix(device, pairs->size(), 1);
    device.sibling()->pair_dots(pairs->sources, pairs->targets, matrix_of(in[0]), matrix_of(scores));
    return scores;
  };
  const auto backward = [&device, pairs](const at::Tensor& gradient, const Rule::Tensors& saved) {
    const at::Tensor on_host = gradient.cpu();
    const Csr partners = partners_of(*pairs, matrix_of(on_host).values(), static_cast<Index>(saved[0].size(0)));
    const at::Tensor result = new_matrix(device, saved[0].size(0), saved[0].size(1));
    device.sibling()->aggregate(
        {.edges = &partners, .in = matrix_of(saved[0]), .out = matrix_of(result), .weighted = true});
    return Rule::Tensors{result};
  };
  return run_with_autograd({forward, backward, Rule::kInputs}, {table});
}

at::Tensor queries_of(Decoder& decoder, const at::Tensor& sources, const at::Tensor& relations) {
  at::Tensor queries = decoder.queries(sources, relations).value_or(at::Tensor());
  if (!queries.defined() || queries.sizes() != sources.sizes() || queries.scalar_type() != at::kFloat)
    throw ContractError("a decoder's queries must be float32, in the shape of the sources");
  return queries;
}

/// Adds a row to the table for each source and relation that the pairs have, and makes those their sources.
at::Tensor with_queries(const Device& device, Decoder& decoder, const at::Tensor& table, PairRows& pairs) {
  std::unordered_map<std::int64_t, Index> numbers;
  PairRows distinct;
  for (Index pair = 0; pair < pairs.size(); ++pair) {
    const auto [found, is_new] =
        numbers.try_emplace((pairs.relations[pair] * table.size(0)) + pairs.sources[pair], distinct.size());
    if (is_new) {
      distinct.sources.push_back(pairs.sources[pair]);
      distinct.relations.push_back(pairs.relations[pair]);
    }
    pairs.sources[pair] = static_cast<Index>(table.size(0)) + found->second;
  }
  return at::cat({table, queries_of(decoder, table.index_select(0, positions_on(device, distinct.sources)),
                                    positions_on(device, distinct.relations))});
}

}  // namespace

at::Tensor score_pairs(const Device& device, Decoder* decoder, const at::Tensor& table, PairRows pairs) {
  return score_pairs(device, decoder, table, std::move(pairs), 1).squeeze(1);
}

at::Tensor score_pairs(const Device& device, Decoder* decoder, const at::Tensor& table, PairRows pairs,
                       std::int64_t outputs) {
  if (decoder == nullptr) return dot_products(device, table, std::move(pairs));
  if (has_queries(*decoder, table)) {
    const at::Tensor extended = with_queries(device, *decoder, table, pairs);
    return dot_products(device, extended, std::move(pairs));
  }

  const std::int64_t in_call = at::GradMode::is_enabled() ? pairs.size() + 1 : 1 + (kValuesInCall / table.size(1));
  const std::vector<at::Tensor> sources = positions_on(device, pairs.sources).split(in_call);
  const std::vector<at::Tensor> targets = positions_on(device, pairs.targets).split(in_call);
  const std::vector<at::Tensor> relations = positions_on(device, pairs.relations).split(in_call);
  std::vector<at::Tensor> scores;
  scores.reserve(sources.size());
  for (std::size_t call = 0; call < sources.size(); ++call)
    scores.push_back(decode(*decoder, table.index_select(0, sources[call]), table.index_select(0, targets[call]),
                            relations[call], outputs));
  return at::cat(scores);
}

at::Tensor score_all_pairs(Decoder* decoder, Index relation, const at::Tensor& sources, const at::Tensor& targets) {
  if (decoder == nullptr) return sources.mm(targets.t());
  const auto relations = [&](std::int64_t count) {
    return at::full({count}, relation, sources.options().dtype(at::kLong));
  };
  if (has_queries(*decoder, sources)) return queries_of(*decoder, sources, relations(sources.size(0))).mm(targets.t());
  std::vector<at::Tensor> scores;
  for (const at::Tensor& some : sources.split(1 + (kValuesInCall / targets.numel())))
    scores.push_back(decode(*decoder, some.repeat_interleave(targets.size(0), 0), targets.repeat({some.size(0), 1}),
                            relations(some.size(0) * targets.size(0)), 1));
  return at::cat(scores).view({sources.size(0), targets.size(0)});
}

}  // namespace graft
