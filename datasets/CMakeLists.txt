graft_module(datasets
  SOURCES array_store.cpp dataset.cpp features.cpp generate.cpp
  PUBLIC graft::core)
