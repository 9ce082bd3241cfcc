#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/tools/tools.hpp"

namespace graft {
namespace {

std::string line(std::string_view title, const std::string& text) { return fmt::format("{:<16}{}\n", title, text); }

std::string spread(std::vector<Index> degrees) {
  std::ranges::sort(degrees);
  return fmt::format("least {}, median {}, most {}", degrees.front(), degrees[degrees.size() / 2], degrees.back());
}

std::string direction(const Dataset& dataset, bool made_undirected) {
  if (made_undirected) return "undirected, by dataset.undirected";
  const double share = reciprocity(dataset.graph);
  if (share == 1) return "undirected: each edge is stored both ways";
  const std::string answered =
      share == 0 ? "no edge has its reverse" : percent_text(share) + " of the edges have their reverse";
  return dataset.info.one_way
             ? "looks undirected but stored one way: " + answered + "; if so, set dataset.undirected=true"
             : "directed: " + answered;
}

std::string describe_edges(const Dataset& dataset, bool made_undirected) {
  const Csr& graph = dataset.graph;
  std::vector<Index> in(graph.rows());
  std::vector<Index> out(graph.rows());
  for (const Index source : graph.columns) ++out[source];
  std::int64_t loops = 0;
  std::int64_t isolated = 0;
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    const Index loop = graph.find(vertex, vertex) >= 0 ? 1 : 0;
    in[vertex] = graph.degree(vertex);
    loops += loop;
    isolated += in[vertex] == loop && out[vertex] == loop ? 1 : 0;
  }
  const std::int64_t edges = dataset.relations.empty() ? graph.entries() : dataset.relations.sources.entries();
  return line("Vertices", fmt::format("{} ({} isolated)", graph.rows(), isolated)) +
         line("Edges",
              fmt::format("{} directed, {}", edges, dataset.info.weighted ? "with weights" : "without weights")) +
         line("Repeated edges",
              fmt::format("{} more{}, which count once", dataset.repeated_edges + graph.entries() - edges,
                          made_undirected ? " with the reverses" : "")) +
         line("Self loops", fmt::to_string(loops)) + line("Direction", direction(dataset, made_undirected)) +
         line("Mean degree", fmt::format("{:.2f}", static_cast<double>(graph.entries()) / graph.rows())) +
         line("In-degree", spread(std::move(in))) + line("Out-degree", spread(std::move(out)));
}

std::string describe_times(const Dataset& dataset) {
  std::vector<double> times = dataset.subjects.times;
  if (times.empty()) return "";
  std::ranges::sort(times);
  times.erase(std::ranges::unique(times).begin(), times.end());
  const bool are_dates = dataset.info.schema.times.are_dates;
  return line("Labels' times", fmt::format("{}, from {} to {}", times.size(), time_text(times.front(), are_dates),
                                           time_text(times.back(), are_dates)));
}

std::string describe_labels(const Dataset& dataset) {
  constexpr std::int64_t kShown = 50;
  const DatasetInfo& info = dataset.info;
  const DataSchema& schema = info.schema;
  const std::int64_t width = info.label_width();
  std::vector<std::int64_t> sizes(schema.outputs);
  std::vector<bool> labelled(dataset.label_rows());
  for (std::int64_t at = 0; at < std::ssize(dataset.labels); ++at) {
    const float label = dataset.labels[at];
    if (std::isnan(label)) continue;
    labelled[at / width] = true;
    if (schema.task == LabelKind::multiclass) ++sizes[static_cast<Index>(label)];
    if (schema.task == LabelKind::multilabel && label == 1) ++sizes[at % width];
  }

  const bool has_classes = schema.task != LabelKind::regression;
  std::string text = line("Task", name_of(schema.task) + (schema.labels_pairs ? ", of pairs" : "")) +
                     describe_times(dataset) +
                     line(has_classes ? "Classes" : "Targets", fmt::to_string(schema.outputs));
  for (std::int64_t output = 0; has_classes && output < std::min(kShown, schema.outputs); ++output)
    text += line("", fmt::format("{:>9} in {}", sizes[output], quote(schema.output_name(output))));
  return text + line("Unlabelled", fmt::to_string(std::count(labelled.begin(), labelled.end(), false))) +
         line("Split",
              fmt::format("{} train, {} val, {} test{}", info.split_sizes[kTrain], info.split_sizes[kValidation],
                          info.split_sizes[kTest], dataset.split_is_drawn ? ", drawn from dataset.split.seed" : ""));
}

std::string describe_links(const Dataset& dataset) {
  const Links& links = dataset.links;
  const std::vector<std::int64_t>& sizes = dataset.info.split_sizes;
  std::string sides;
  for (const auto& [sources, candidates] : links.domain.allowed_ends)
    sides += line("AllowedEnds", sources == candidates
                                     ? fmt::format("one, of {} vertices", sources.size)
                                     : fmt::format("{} sources and {} targets", sources.size, candidates.size));
  return line("Task", "link; the edges above are those that carry messages") + sides +
         line("Split", fmt::format("{} train, {} val, {} test pairs{}", sizes[kTrain], sizes[kValidation], sizes[kTest],
                                   dataset.split_is_drawn ? ", drawn from dataset.split.seed"
                                                          : (links.are_split_by_time ? ", by time" : "")));
}

std::string describe_columns(const Encodings& encodings) {
  constexpr std::size_t kShown = 200;
  std::string text;
  for (const ColumnEncoding& encoding : std::span(encodings).first(std::min(kShown, encodings.size())))
    text += line("", fmt::format("{:<20} {}", quote(encoding.column), encoding.description()));
  return encodings.size() > kShown ? text + line("", fmt::format("and {} more columns", encodings.size() - kShown))
                                   : text;
}

std::string describe_features(const Dataset& dataset) {
  const FeatureInfo& features = dataset.info.features;
  const DataSchema& schema = dataset.info.schema;
  const bool shows_names = !schema.feature_names.empty() && schema.encodings.empty();
  std::string text =
      line("Features", dataset.features
                           ? fmt::format("{}, {} non-zero{}", features.width, percent_text(features.density),
                                         shows_names ? ": " + quote_some(schema.feature_names) : "")
                           : "none") +
      describe_columns(schema.encodings);
  if (schema.edge_features == 0 && schema.edge_encodings.empty()) return text;
  return text + line("Edge features", fmt::to_string(schema.edge_features)) + describe_columns(schema.edge_encodings);
}

std::string describe_types(const DatasetInfo& info) {
  constexpr std::size_t kShown = 200;
  const GraphTypes& types = info.schema.types;
  std::string text = types.vertices.empty() ? "" : line("Vertex types", fmt::to_string(types.vertices.size()));
  for (std::size_t at = 0; at < std::min(kShown, types.vertices.size()); ++at) {
    const VertexType& type = types.vertices[at];
    const std::string features = types.have_own_columns ? fmt::format(", with {} features", type.features) : "";
    text += line("", fmt::format("{:>9} of {}{}", info.type_sizes[at], quote(type.name), features)) +
            describe_columns(type.encodings);
  }

  if (!types.relations.empty()) text += line("Relations", fmt::to_string(types.relations.size()));
  for (std::size_t at = 0; at < std::min(kShown, types.relations.size()); ++at) {
    const auto& [name, source, target] = types.relations[at];
    const std::string ends =
        source == kAnyType || target == kAnyType
            ? ""
            : fmt::format(", from {} to {}", quote(types.vertices[source].name), quote(types.vertices[target].name));
    text += line("", fmt::format("{:>9} of {}{}", info.relation_sizes[at], quote(name), ends));
  }
  return text;
}

std::string describe_choices(std::span<const Choice> choices) {
  std::string text;
  for (const Choice& choice : choices) {
    if (!choice.effect.empty()) text += line(text.empty() ? "Chosen" : "", choice.text());
  }
  return text;
}

std::string describe_task(const Dataset& dataset) {
  if (dataset.info.schema.is_link()) return describe_links(dataset);
  return dataset.labels.empty() ? line("Labels", "none") : describe_labels(dataset);
}

}  // namespace

Dataset read_to_describe(ReadRequest request) {
  request.destination = ReadRequest::kDescription;
  return interpret(read_tables(request), request);
}

std::string describe_dataset(const Dataset& dataset, const DatasetOptions& options) {
  return line("Format", dataset.format) + describe_edges(dataset, options.undirected == Undirected::on) +
         describe_features(dataset) + describe_types(dataset.info) + describe_task(dataset) +
         describe_choices(dataset.choices);
}

}  // namespace graft
