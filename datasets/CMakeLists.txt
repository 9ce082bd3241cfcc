graft_module(datasets
  SOURCES
    data/array_store.cpp data/cell_store.cpp data/column_encoding.cpp data/data_schema.cpp data/dataset.cpp
    data/edge_list.cpp data/feature_sources.cpp data/features.cpp data/graph_types.cpp data/seen_in_training.cpp
    data/tables.cpp data/times.cpp data/vertex_ids.cpp
    encode/cell_values.cpp encode/changed_columns.cpp encode/column_kinds.cpp encode/degree_features.cpp encode/encoder.cpp
    encode/feature_checks.cpp encode/fitting.cpp encode/label_checks.cpp encode/label_copies.cpp encode/label_texts.cpp
    encode/labels.cpp encode/links/link_cuts.cpp encode/links/link_negatives.cpp
    encode/links/link_sides.cpp encode/links/link_splits.cpp
    encode/cuts.cpp encode/subjects/dating.cpp encode/subjects/time_schema.cpp
    encode/subjects/labelled_pairs.cpp encode/subjects/own_rows.cpp encode/splits.cpp
    readers/array_parts.cpp readers/dataset_features.cpp readers/dataset_files.cpp readers/encoded_columns.cpp
    readers/feature_files.cpp readers/joining.cpp readers/load_dataset.cpp readers/long_features.cpp
    readers/read_tables.cpp readers/type_arrays.cpp readers/unused_input.cpp readers/vertex_columns.cpp
    readers/vertex_files.cpp readers/vertex_table.cpp readers/linked/linked_relations.cpp readers/linked/linked_times.cpp
    readers/labels/edge_labels.cpp readers/labels/label_arrays.cpp readers/labels/label_columns.cpp
    readers/labels/label_table.cpp readers/edges/key_reader.cpp readers/edges/row_times.cpp
    readers/edges/adjacency_lists.cpp readers/edges/edge_columns.cpp readers/edges/edge_rows.cpp
    readers/edges/id_sets.cpp readers/edges/link_columns.cpp readers/edges/pair_tables.cpp
    table/added_rows.cpp table/table_additions.cpp
    table/cell_dates.cpp table/cell_ids.cpp table/cell_lists.cpp table/cell_numbers.cpp table/line_cells.cpp
    table/parquet/parquet_file.cpp table/parted_table.cpp table/table.cpp table/table_layout.cpp table/table_writer.cpp
    table/text_file.cpp table/time_column.cpp table/time_search.cpp
    tools/asked_rows.cpp tools/description.cpp tools/fetch.cpp tools/import.cpp tools/parts_file.cpp
  PUBLIC graft::core
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ZLIB::ZLIB CURL::libcurl OpenSSL::Crypto Utf8Proc::Utf8Proc
    yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})

graft_registry(datasets Format all_formats HEADER readers/format.hpp FOLDER readers/formats ENDING _format
  NAMES hetero_data generated linked_tables arrays ogb n_triples metis matrix_market neutronstar edge_table)

if(GRAFT_BUNDLED)
  set_source_files_properties(src/tools/fetch.cpp PROPERTIES COMPILE_DEFINITIONS GRAFT_BUNDLES_CURL)
endif()

if(GRAFT_PYARROW)
  include(ParquetOfPyarrow)
elseif(GRAFT_PARQUET STREQUAL "AUTO")
  find_package(Parquet CONFIG QUIET)
elseif(GRAFT_PARQUET)
  find_package(Parquet CONFIG REQUIRED)
endif()
if(Parquet_FOUND AND Parquet_VERSION VERSION_LESS 21)
  message(WARNING "Graft is built without Parquet, which needs Apache Arrow 21 or later")
elseif(Parquet_FOUND)
  add_library(graft_parquet MODULE src/table/parquet/arrow_reader.cpp src/table/parquet/arrow_writer.cpp)
  set_target_properties(graft_parquet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    CXX_VISIBILITY_PRESET hidden UNITY_BUILD ${GRAFT_UNITY_BUILD})
  target_include_directories(graft_parquet PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(graft_parquet PRIVATE Parquet::parquet_shared nlohmann_json::nlohmann_json graft_warnings)
  install(TARGETS graft_parquet DESTINATION ${CMAKE_INSTALL_LIBDIR})
  # CMake puts these folders on the run path of whatever links the datasets, which is how that finds the module.
  target_link_directories(graft_datasets INTERFACE
    $<BUILD_INTERFACE:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}>)
  add_dependencies(graft_datasets graft_parquet)
endif()
