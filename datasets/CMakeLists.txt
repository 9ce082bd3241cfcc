graft_module(datasets
  SOURCES
    array_formats.cpp array_store.cpp cell_numbers.cpp dataset.cpp dataset_files.cpp description.cpp edge_columns.cpp
    edge_list.cpp edge_table.cpp feature_checks.cpp feature_files.cpp feature_sources.cpp features.cpp fetch.cpp
    formats.cpp generate.cpp graph_files.cpp import.cpp label_checks.cpp label_texts.cpp labels.cpp ogb.cpp
    parts_file.cpp splits.cpp table.cpp text_file.cpp vertex_columns.cpp vertex_ids.cpp vertex_table.cpp vocabulary.cpp
  PUBLIC graft::core
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ZLIB::ZLIB CURL::libcurl OpenSSL::Crypto)
