#include "datasets/src/readers/dataset_features.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/src/config/override_text.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/encode/changed_columns.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/encode/fitting.hpp"
#include "datasets/src/encode/subjects/dating.hpp"
#include "datasets/src/readers/encoded_columns.hpp"

namespace graft {
namespace {

bool is_held_out(std::span<const SplitBits> splits, Index vertex) {
  return !splits.empty() && (splits[vertex] & (bit_of(kValidation) | bit_of(kTest))) != 0;
}

std::uint32_t lot_of(const Dataset& dataset, Index vertex) {
  return static_cast<std::uint32_t>(hash_of(dataset.id_of(vertex)));
}

/// Weights that come without Graft's notes may have been trained on the numbers as they are, or on encoded ones.
void ask_how_weights_were_trained(const CellStore& cells, const Encodings& encodings, const ReadRequest& request) {
  const auto is_unchanged = [](const ColumnEncoding& one) {
    return one.width() == 0 || ((one.kind == Encoding::number || one.kind == Encoding::vector) && !one.marks_missing);
  };
  if (!request.runs_weights || request.options.encode.scope != EncodeScope::tables ||
      std::ranges::all_of(encodings, is_unchanged))
    return;
  throw InputError({cells.path()},
                   "these weights do not tell how their table was encoded; set model.init_from to weights that Graft "
                   "wrote, dataset.encode=none if "
                   "they were trained on the numbers as they are, or dataset.encode=auto if this is the very table "
                   "that Graft encoded for them");
}

/// If all rows are held out, there is nothing else to fit to. Rows that come later do not even count.
Encodings fit_to(CellStore& cells, std::vector<bool> fitted, std::span<const std::uint32_t> lots, std::int64_t widest,
                 const ReadRequest& request, const Dataset& dataset) {
  const bool is_dated = dataset.end_of_fitting.has_value();
  if (!is_dated && std::ranges::find(fitted, true) == fitted.end()) fitted.flip();
  const TimeSchema& times = dataset.info.schema.times;
  Encodings encodings =
      fit_encodings(cells, fitted, lots, widest, is_dated ? std::ranges::count(fitted, true) : cells.rows(),
                    times.is_dated && times.are_dates ? dataset.end_of_fitting.value_or(kNever) : kNever);
  ask_how_weights_were_trained(cells, encodings, request);
  if (request.options.encode.scope == EncodeScope::tables) {
    request.log->choose({"dataset.encode", "", "each column is encoded as suits its cells, which graft info shows"});
  } else if (request.runs_weights || request.trained.features > 0) {
    spdlog::warn(
        "{}: the weights hold no encodings, so they are fitted to this data, which is right only if it is the data of "
        "their training; weights that Graft writes with dataset.encode hold them",
        cells.path().string());
  }
  for (const ColumnEncoding& encoding : encodings) {
    if (encoding.kind != Encoding::ignore || encoding.reason.empty() || request.required == Requires::topology)
      continue;
    spdlog::warn("{}: the column {} is left out, since {}; {} silences this, and another kind there uses it",
                 cells.path().string(), quote(encoding.column), encoding.reason,
                 override_text("dataset.encode." + encoding.column, {"ignore"}));
  }
  return encodings;
}

void require_same_encodings(const Encodings& imported, const Encodings& trained, const ReadRequest& request) {
  if (trained.empty() || imported == trained) return;
  throw InputError({dataset_path(request.options)},
                   "it was imported with other encodings than the weights hold; use its tables, or import them again "
                   "with model.init_from set to these weights");
}

void check_and_survey(const FeatureColumns& columns, const ReadRequest& request, Dataset& dataset) {
  FeatureSource& features = *columns.values;
  const DataSchema& trained = request.trained;
  if (features.rows() != dataset.info.vertices) {
    throw InputError({features.name()}, fmt::format("it has {} rows but there are {} vertices; give one row for each",
                                                    features.rows(), dataset.info.vertices));
  }

  if (!columns.names.empty() && std::ssize(columns.names) != features.width()) {
    throw InputError({features.name()},
                     fmt::format("it has {} features and there are {} feature names; give one name for each",
                                 features.width(), columns.names.size()));
  }

  const DatasetOptions& options = request.options;
  if (!columns.names.empty() && !trained.feature_names.empty() &&
      !std::ranges::equal(columns.names, trained.feature_names, {}, lower_case, lower_case)) {
    const std::string difference = fmt::format("the features are {}, and the weights were trained on {}",
                                               quote_some(columns.names), quote_some(trained.feature_names));
    if (options.columns.features.empty() || options.inherited.contains("dataset.columns.features"))
      throw InputError({features.name()}, difference + "; give the same ones in the same order");
    spdlog::warn("{}: {}; they are matched in this order, as dataset.columns.features asks", features.name(),
                 difference);
  }

  if (trained.features > 0 && trained.features != features.width()) {
    throw InputError({features.name()},
                     fmt::format("it has {} features, and the weights were trained on {}; give the same ones",
                                 features.width(), trained.features));
  }

  const FeatureSurvey survey = survey_features(features, options.normalize_features, trained.training.feature_shift());
  if (trained.features == 0) warn_of_scale(columns, survey.column_sizes, options);
  dataset.info.features = survey.info;
  dataset.info.schema.training.shift = options.normalize_features ? survey.info.shift : NAN;
  dataset.info.features.plain = columns.are_plain;
  dataset.info.schema.features = features.width();
  dataset.info.schema.feature_names = columns.names;
  dataset.features = columns.values;
}

/// The rows of one VertexTable among the dataset's vertices.
struct VertexRange {
  Index first = 0;
  Index count = 0;
};

/// Fits the encodings to the cells of the vertices that are not held out.
Encodings fit_to_table(const FeatureColumns& columns, VertexRange vertices, std::span<const SplitBits> splits,
                       const ReadRequest& request, const Dataset& dataset) {
  std::vector<bool> fitted(columns.cells->rows());
  std::vector<std::uint32_t> lots(fitted.size());
  const std::optional<double>& end = dataset.end_of_fitting;
  for (Index vertex = 0; vertex < vertices.count; ++vertex) {
    fitted[columns.row_of_cells(vertex)] =
        end ? dataset.vertex_times[vertices.first + vertex] <= *end : !is_held_out(splits, vertices.first + vertex);
    lots[columns.row_of_cells(vertex)] = lot_of(dataset, vertices.first + vertex);
  }
  return fit_to(*columns.cells, fitted, lots, kWidestForVertices, request, dataset);
}

/// Encodings that are not `of_weights` have just been fitted to these cells.
FeatureColumns encoded(FeatureColumns columns, Encodings& encodings, bool of_weights, const ReadRequest& request) {
  const EncodedCells cells = encode_cells(*columns.cells, encodings, std::move(columns.rows_of_cells));
  if (of_weights) {
    compare_with_training(*columns.cells, cells.counts, encodings, request);
  } else {
    record_shares(cells.counts.front(), encodings);
  }
  return {.values = cells.features, .names = feature_names_of(encodings)};
}

/// One message names the columns of all tables that cannot be read.
void encode_types(JoinedTables& tables, const ReadRequest& request, std::span<const SplitBits> splits,
                  Dataset& dataset) {
  const GraphTypes& trained = request.trained.types;
  std::string faults;
  VertexRange vertices;
  for (std::size_t type = 0; type < tables.features.size(); ++type) {
    vertices = {vertices.first + vertices.count, static_cast<Index>(dataset.info.type_sizes[type])};
    FeatureColumns& columns = tables.features[type];
    if (columns.values && trained.have_own_columns)
      require_same_encodings({}, trained.vertices[type].encodings, request);
    if (!columns.cells) continue;
    try {
      Encodings& encodings = dataset.info.schema.types.vertices[type].encodings;
      encodings = trained.have_own_columns ? trained.vertices[type].encodings
                                           : fit_to_table(columns, vertices, splits, request, dataset);
      columns = encoded(std::move(columns), encodings, trained.have_own_columns, request);
    } catch (const InputError& error) {
      faults += (faults.empty() ? "" : "\n") + std::string(error.what());
    }
  }
  if (!faults.empty()) throw InputError(faults);
}

/// Puts the types' own features side by side, each with the column that marks its vertices. The zeros are not stored.
FeatureColumns side_by_side(std::span<const FeatureColumns> tables, const ReadRequest& request, DatasetInfo& info) {
  GraphTypes& types = info.schema.types;
  const GraphTypes& trained = request.trained.types;
  for (std::size_t type = 0; type < tables.size(); ++type) {
    VertexType& own = types.vertices[type];
    own.features = tables[type].values ? tables[type].values->width() : 0;
    if (trained.have_own_columns && type < trained.vertices.size() && trained.vertices[type].features != own.features)
      throw InputError(
          {dataset_path(request.options)},
          fmt::format("the type {} has {} features, and the weights were trained on {}; give the same ones",
                      quote(own.name), own.features, trained.vertices[type].features));
  }
  const std::vector<std::int64_t> firsts = types.first_columns();

  auto nonzeros = std::make_unique<Spool>(dataset_path(request.options).string());
  std::vector<std::int64_t> offsets{0};
  std::vector<Nonzero> row;
  for (std::size_t type = 0; type < tables.size(); ++type) {
    const FeatureColumns& columns = tables[type];
    const std::int64_t vertices = info.type_sizes[type];
    if (columns.values && columns.values->rows() != vertices)
      throw InputError({columns.values->name()},
                       fmt::format("it has {} rows but the type has {} vertices; give one row for each",
                                   columns.values->rows(), vertices));

    const auto end_row = [&] {
      row.push_back({static_cast<Index>(firsts[type + 1] - 1), 1});
      nonzeros->append(std::as_bytes(std::span(row)));
      offsets.push_back(offsets.back() + std::ssize(row));
      row.clear();
    };
    if (columns.values) {
      columns.values->scan_nonzeros([&](std::int64_t, const Csr& slice) {
        for (Index at = 0; at < slice.rows(); ++at) {
          for (std::int64_t entry = slice.offsets[at]; entry < slice.offsets[at + 1]; ++entry)
            row.push_back({static_cast<Index>(firsts[type] + slice.columns[entry]), slice.weights[entry]});
          end_row();
        }
      });
    }
    for (std::int64_t vertex = 0; !columns.values && vertex < vertices; ++vertex) end_row();
  }
  return {spooled_nonzeros(std::move(nonzeros), std::move(offsets), firsts.back())};
}

}  // namespace

void take_features(JoinedTables& tables, const ReadRequest& request, std::span<const SplitBits> splits,
                   Dataset& dataset) {
  const Encodings& trained = request.trained.encodings;
  Encodings& encodings = dataset.info.schema.encodings;
  if (request.trained.features_are_degrees) return;
  if (tables.has_table_for_each_type()) {
    encode_types(tables, request, splits, dataset);
    return check_and_survey(side_by_side(std::exchange(tables.features, {}), request, dataset.info), request, dataset);
  }

  FeatureColumns& columns = tables.features.front();
  if (tables.types.have_own_columns) {
    for (std::size_t type = 0; request.trained.types.have_own_columns && type < tables.types.vertices.size(); ++type)
      require_same_encodings(tables.types.vertices[type].encodings, request.trained.types.vertices[type].encodings,
                             request);
  } else if (tables.origin.imported && !tables.origin.imported->encodings.empty()) {
    require_same_encodings(encodings = tables.origin.imported->encodings, trained, request);
  } else if (request.encodes_vertices(false) && columns.values && !columns.values->is_sparse() &&
             columns.values->rows() == dataset.info.vertices) {
    columns.cells = cells_of_array(*columns.values, columns.names, request.options.encode, trained);
  }

  if (columns.cells) {
    const VertexRange all{0, static_cast<Index>(dataset.info.vertices)};
    encodings = trained.empty() ? fit_to_table(columns, all, splits, request, dataset) : trained;
    columns = encoded(std::move(columns), encodings, !trained.empty(), request);
  }
  if (columns.values) check_and_survey(columns, request, dataset);
}

void take_edge_features(JoinedTables& tables, const ReadRequest& request, std::span<const SplitBits> splits,
                        Dataset& dataset) {
  const DataSchema& trained = request.trained;
  DataSchema& schema = dataset.info.schema;
  FeatureColumns& columns = tables.edge_features;
  if (!request.reads_edge_features()) return;
  if (tables.origin.imported && !tables.origin.imported->edge_encodings.empty()) {
    require_same_encodings(schema.edge_encodings = tables.origin.imported->edge_encodings, trained.edge_encodings,
                           request);
  } else if (request.encodes_edges(false) && columns.values) {
    columns.cells = cells_of_array(*columns.values, {}, {}, trained.edge_encodings);
    columns.are_flat = false;
  }

  if (columns.cells) {
    std::vector<bool> fitted(columns.cells->rows());
    std::vector<std::uint32_t> lots(fitted.size());
    const std::optional<double>& end = dataset.end_of_fitting;
    tables.edges.scan([&](std::span<Edge> slice) {
      for (const Edge& edge : slice) {
        fitted[edge.row] = end ? time_of(edge, tables, dataset) <= *end
                               : !is_held_out(splits, edge.source) && !is_held_out(splits, edge.target);
        if (!edge.is_added)
          lots[edge.row] = static_cast<std::uint32_t>(mix(lot_of(dataset, edge.source), lot_of(dataset, edge.target)));
      }
    });
    schema.edge_encodings = trained.edge_encodings.empty()
                                ? fit_to(*columns.cells, fitted, lots, kWidestForEdges, request, dataset)
                                : trained.edge_encodings;
    columns.values = encoded({.cells = std::exchange(columns.cells, {})}, schema.edge_encodings,
                             !trained.edge_encodings.empty(), request)
                         .values;
  }

  schema.edge_features = columns.values ? columns.values->width() : 0;
  if (trained.edge_features > 0 && trained.edge_features != schema.edge_features) {
    throw InputError({tables.edges.name},
                     fmt::format("the edges have {} features, and the weights were trained on {}; give the same ones",
                                 schema.edge_features, trained.edge_features));
  }
  if (!columns.values) return;
  dataset.edge_features = columns.values;
  dataset.stored_edges = tables.edges;
  dataset.info.edge_features_are_flat = columns.are_flat;
}

void require_encoded_columns(const JoinedTables& tables, const ReadRequest& request) {
  if (request.trained.outputs > 0 || tables.origin.imported) return;
  const Location where{dataset_path(request.options)};
  const std::vector<std::string> feature_names =
      tables.features.size() == 1 ? tables.features.front().names : std::vector<std::string>();
  for (const auto& [name, kind] : request.options.encode.kinds) {
    const std::string named = lower_case(name);
    const auto is_in = [&](const std::shared_ptr<CellStore>& cells) {
      return cells && std::ranges::any_of(cells->columns(), [&](const CellStore::Column& column) {
               return lower_case(column.name) == named;
             });
    };
    if (std::ranges::any_of(tables.features, is_in, &FeatureColumns::cells) || is_in(tables.edge_features.cells) ||
        parse_integer(name) || std::ranges::count(feature_names, name) > 0)
      continue;
    if (std::ranges::count(tables.origin.column_names, lower_case(name), lower_case) == 0)
      throw InputError(where, fmt::format("there is no column {} for dataset.encode; the headers have {}", quote(name),
                                          quote_some(tables.origin.column_names.empty() ? feature_names
                                                                                        : tables.origin.column_names)));
    if (kind != Encoding::ignore && request.options.edge_features)
      throw InputError(where,
                       fmt::format("dataset.encode has a kind for the column {}, which is an id, a label, a split or a "
                                   "weight, or is left out by dataset.columns; take it out of dataset.encode",
                                   quote(name)));
  }
}

}  // namespace graft
