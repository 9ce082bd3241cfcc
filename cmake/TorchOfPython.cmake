# The package must use the very LibTorch that Python's torch loads.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import torch; print(torch.__version__, torch.utils.cmake_prefix_path, sep=';', end='')"
  OUTPUT_VARIABLE torch_facts RESULT_VARIABLE failure ERROR_QUIET)
if(failure)
  message(FATAL_ERROR "${Python_EXECUTABLE} does not import torch; install torch, and give pip --no-build-isolation")
endif()
list(POP_FRONT torch_facts GRAFT_TORCH_VERSION)
list(PREPEND CMAKE_PREFIX_PATH ${torch_facts})
