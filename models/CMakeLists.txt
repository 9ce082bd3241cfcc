graft_module(models
  SOURCES builtin.cpp
  HEADERS builtin.hpp gat.hpp gcn.hpp gin.hpp norm.hpp sage.hpp
  PUBLIC graft::runtime)
