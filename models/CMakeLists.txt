graft_module(models
  SOURCES builtin.cpp
  HEADERS builtin.hpp gat.hpp gcn.hpp gin.hpp norm.hpp sage.hpp
  PUBLIC graft::runtime)

graft_registry(models ModelType builtin_models HEADER model_type.hpp FOLDER types ENDING _model
  NAMES gcn sage gat gatv2 gin rgcn mlp appnp gcnii lightgcn)
