#include "datasets/src/readers/dataset_features.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/src/config/override_text.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/encode/encoder.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/encode/fitting.hpp"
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

/// If all rows are held out, there is nothing else to fit to.
Encodings fit_to(CellStore& cells, std::vector<bool> fitted, std::span<const std::uint32_t> lots, std::int64_t widest,
                 const ReadRequest& request) {
  if (std::ranges::find(fitted, true) == fitted.end()) fitted.flip();
  Encodings encodings = fit_encodings(cells, fitted, lots, widest);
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

void check_and_survey(const RawDataset& raw, const ReadRequest& request, Dataset& dataset) {
  FeatureSource& features = *raw.features;
  const DataSchema& trained = request.trained;
  if (features.rows() != dataset.info.vertices) {
    throw InputError({features.name()}, fmt::format("it has {} rows but there are {} vertices; give one row for each",
                                                    features.rows(), dataset.info.vertices));
  }

  if (!raw.feature_names.empty() && std::ssize(raw.feature_names) != features.width()) {
    throw InputError({features.name()},
                     fmt::format("it has {} features and there are {} feature names; give one name for each",
                                 features.width(), raw.feature_names.size()));
  }

  const DatasetOptions& options = request.options;
  if (!raw.feature_names.empty() && !trained.feature_names.empty() &&
      !std::ranges::equal(raw.feature_names, trained.feature_names, {}, lower_case, lower_case)) {
    const std::string difference = fmt::format("the features are {}, and the weights were trained on {}",
                                               quote_some(raw.feature_names), quote_some(trained.feature_names));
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
  if (trained.features == 0) warn_of_scale(raw, survey.column_sizes, options);
  dataset.info.features = survey.info;
  dataset.info.schema.training.shift = options.normalize_features ? survey.info.shift : NAN;
  dataset.info.features.plain = raw.features_are_plain;
  dataset.info.schema.features = features.width();
  dataset.info.schema.feature_names = raw.feature_names;
  dataset.features = raw.features;
}

/// Encodes the cells of one type, whose vertices start at `first`.
void encode_type(RawColumns& columns, Index first, std::span<const SplitBits> splits, const VertexType* trained,
                 const ReadRequest& request, const Dataset& dataset, VertexType& type) {
  if (!columns.cells) return;
  std::vector<bool> fitted(columns.cells->rows());
  std::vector<std::uint32_t> lots(fitted.size());
  for (Index row = 0; trained == nullptr && row < count_of(fitted); ++row) {
    fitted[row] = !is_held_out(splits, first + row);
    lots[row] = lot_of(dataset, first + row);
  }
  type.encodings =
      trained != nullptr ? trained->encodings : fit_to(*columns.cells, fitted, lots, kWidestForVertices, request);
  columns.features = encode_cells(*std::exchange(columns.cells, {}), type.encodings);
}

/// One message names the columns of all tables that cannot be read.
void encode_types(RawDataset& raw, const ReadRequest& request, std::span<const SplitBits> splits, Dataset& dataset) {
  const GraphTypes& trained = request.trained.types;
  std::string faults;
  Index first = 0;
  for (std::size_t number = 0; number < raw.columns_of_types.size(); ++number) {
    try {
      encode_type(raw.columns_of_types[number], first, splits,
                  trained.have_own_columns ? &trained.vertices[number] : nullptr, request, dataset,
                  dataset.info.schema.types.vertices[number]);
    } catch (const InputError& error) {
      faults += (faults.empty() ? "" : "\n") + std::string(error.what());
    }
    first += static_cast<Index>(dataset.info.type_sizes[number]);
  }
  if (!faults.empty()) throw InputError(faults);
}

/// Puts the types' own features side by side, each with the column that marks its vertices. The zeros are not stored.
void join_features_of_types(RawDataset& raw, const ReadRequest& request, DatasetInfo& info) {
  auto nonzeros = std::make_unique<Spool>(dataset_path(request.options).string());
  std::vector<std::int64_t> offsets{0};
  std::vector<Nonzero> row;
  Index width = 0;
  for (std::size_t number = 0; number < raw.columns_of_types.size(); ++number) {
    const RawColumns& columns = raw.columns_of_types[number];
    VertexType& type = info.schema.types.vertices[number];
    const std::int64_t vertices = info.type_sizes[number];

    type.features = columns.features ? columns.features->width() : 0;
    if (columns.features && columns.features->rows() != vertices)
      throw InputError({columns.features->name()},
                       fmt::format("it has {} rows but the type has {} vertices; give one row for each",
                                   columns.features->rows(), vertices));

    const auto end_row = [&] {
      row.push_back({static_cast<Index>(width + type.features), 1});
      nonzeros->append(std::as_bytes(std::span(row)));
      offsets.push_back(offsets.back() + std::ssize(row));
      row.clear();
    };
    if (columns.features) {
      columns.features->scan_nonzeros([&](std::int64_t, const Csr& slice) {
        for (Index at = 0; at < slice.rows(); ++at) {
          for (std::int64_t entry = slice.offsets[at]; entry < slice.offsets[at + 1]; ++entry)
            row.push_back({width + slice.columns[entry], slice.weights[entry]});
          end_row();
        }
      });
    }
    for (std::int64_t vertex = 0; !columns.features && vertex < vertices; ++vertex) end_row();
    width += static_cast<Index>(type.features) + 1;
  }
  raw.features = spooled_nonzeros(std::move(nonzeros), std::move(offsets), width);
}

}  // namespace

void take_features(RawDataset& raw, const ReadRequest& request, std::span<const SplitBits> splits, Dataset& dataset) {
  const Encodings& trained = request.trained.encodings;
  Encodings& encodings = dataset.info.schema.encodings;
  if (request.trained.features_are_degrees) return;
  if (!raw.columns_of_types.empty()) {
    encode_types(raw, request, splits, dataset);
    join_features_of_types(raw, request, dataset.info);
  } else if (raw.types.have_own_columns) {
    for (std::size_t type = 0; request.trained.types.have_own_columns && type < raw.types.vertices.size(); ++type)
      require_same_encodings(raw.types.vertices[type].encodings, request.trained.types.vertices[type].encodings,
                             request);
  } else if (raw.imported && !raw.imported->encodings.empty()) {
    require_same_encodings(encodings = raw.imported->encodings, trained, request);
  } else if (request.encodes_vertices(false) && raw.features && !raw.features->is_sparse() &&
             raw.features->rows() == dataset.info.vertices) {
    raw.cells = cells_of_array(*raw.features, raw.feature_names, request.options.encode, trained);
  }

  if (raw.cells) {
    std::vector<bool> fitted(raw.cells->rows());
    std::vector<std::uint32_t> lots(fitted.size());
    for (Index vertex = 0; trained.empty() && vertex < dataset.info.vertices; ++vertex) {
      const Index row = raw.rows_of_cells.empty() ? vertex : raw.rows_of_cells[vertex];
      fitted[row] = !is_held_out(splits, vertex);
      lots[row] = lot_of(dataset, vertex);
    }
    encodings = trained.empty() ? fit_to(*raw.cells, fitted, lots, kWidestForVertices, request) : trained;
    raw.features = encode_cells(*std::exchange(raw.cells, {}), encodings, std::move(raw.rows_of_cells));
    raw.feature_names = feature_names_of(encodings);
    raw.feature_keys.clear();
    raw.features_are_plain = false;
  }
  if (raw.features) check_and_survey(raw, request, dataset);
}

void take_edge_features(RawDataset& raw, const ReadRequest& request, std::span<const SplitBits> splits,
                        Dataset& dataset) {
  const DataSchema& trained = request.trained;
  DataSchema& schema = dataset.info.schema;
  if (!request.reads_edge_features()) return;
  if (raw.imported && !raw.imported->edge_encodings.empty()) {
    require_same_encodings(schema.edge_encodings = raw.imported->edge_encodings, trained.edge_encodings, request);
  } else if (request.encodes_edges(false) && raw.edge_features) {
    raw.edge_cells = cells_of_array(*raw.edge_features, {}, {}, trained.edge_encodings);
    raw.edge_features_are_flat = false;
  }

  if (raw.edge_cells) {
    std::vector<bool> fitted(raw.edge_cells->rows());
    std::vector<std::uint32_t> lots(fitted.size());
    raw.edges.scan([&](std::span<Edge> slice) {
      for (const Edge& edge : slice) {
        fitted[edge.row] = !is_held_out(splits, edge.source) && !is_held_out(splits, edge.target);
        if (!edge.is_added)
          lots[edge.row] = static_cast<std::uint32_t>(mix(lot_of(dataset, edge.source), lot_of(dataset, edge.target)));
      }
    });
    schema.edge_encodings = trained.edge_encodings.empty()
                                ? fit_to(*raw.edge_cells, fitted, lots, kWidestForEdges, request)
                                : trained.edge_encodings;
    raw.edge_features = encode_cells(*std::exchange(raw.edge_cells, {}), schema.edge_encodings);
  }

  schema.edge_features = raw.edge_features ? raw.edge_features->width() : 0;
  if (trained.edge_features > 0 && trained.edge_features != schema.edge_features) {
    throw InputError({raw.edges.name},
                     fmt::format("the edges have {} features, and the weights were trained on {}; give the same ones",
                                 schema.edge_features, trained.edge_features));
  }
  if (!raw.edge_features) return;
  dataset.edge_features = raw.edge_features;
  dataset.stored_edges = raw.edges;
  dataset.info.edge_features_are_flat = raw.edge_features_are_flat;
}

void require_encoded_columns(const RawDataset& raw, const ReadRequest& request) {
  if (request.trained.outputs > 0 || raw.imported) return;
  const Location where{dataset_path(request.options)};
  for (const auto& [name, kind] : request.options.encode.kinds) {
    const std::string named = lower_case(name);
    const auto is_in = [&](const std::shared_ptr<CellStore>& cells) {
      return cells && std::ranges::any_of(cells->columns(), [&](const CellStore::Column& column) {
               return lower_case(column.name) == named;
             });
    };
    if (std::ranges::any_of(raw.columns_of_types, is_in, &RawColumns::cells) || is_in(raw.cells) ||
        is_in(raw.edge_cells) || parse_integer(name) || std::ranges::count(raw.feature_names, name) > 0)
      continue;
    if (std::ranges::count(raw.column_names, lower_case(name), lower_case) == 0)
      throw InputError(where, fmt::format("there is no column {} for dataset.encode; the headers have {}", quote(name),
                                          quote_some(raw.column_names.empty() ? raw.feature_names : raw.column_names)));
    if (kind != Encoding::ignore && request.options.edge_features)
      throw InputError(where,
                       fmt::format("dataset.encode has a kind for the column {}, which is an id, a label, a split or a "
                                   "weight, or is left out by dataset.columns; take it out of dataset.encode",
                                   quote(name)));
  }
}

}  // namespace graft
