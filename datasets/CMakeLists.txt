graft_module(datasets
  SOURCES
    data/array_store.cpp data/data_schema.cpp data/dataset.cpp data/edge_list.cpp data/feature_sources.cpp
    data/features.cpp data/vertex_ids.cpp
    encode/feature_checks.cpp encode/label_checks.cpp encode/label_texts.cpp encode/labels.cpp encode/splits.cpp
    readers/array_formats.cpp readers/dataset_files.cpp readers/edge_columns.cpp readers/edge_table.cpp
    readers/feature_files.cpp readers/formats.cpp readers/generate.cpp readers/graph_files.cpp readers/load_dataset.cpp
    readers/ogb.cpp readers/vertex_columns.cpp readers/vertex_table.cpp
    table/cell_numbers.cpp table/table.cpp table/text_file.cpp
    tools/description.cpp tools/fetch.cpp tools/import.cpp tools/parts_file.cpp
  PUBLIC graft::core
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ZLIB::ZLIB CURL::libcurl OpenSSL::Crypto)
