graft_module(models
  SOURCES builtin.cpp
  PUBLIC graft::runtime)
