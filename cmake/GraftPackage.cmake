# The files behind find_package(graft). They hold no path, so the installed tree can be moved.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/graftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/graftConfig.cmake.in graftConfig.cmake @ONLY)
install(
  FILES
    ${PROJECT_BINARY_DIR}/graftConfigVersion.cmake ${PROJECT_BINARY_DIR}/graftConfig.cmake cmake/FindNCCL.cmake
    cmake/FindLibZip.cmake cmake/FindMETIS.cmake cmake/FindUtf8Proc.cmake cmake/FindxxHash.cmake
    cmake/PlainLibrary.cmake cmake/TorchWithoutGpu.cmake cmake/YamlCppTarget.cmake
  DESTINATION ${GRAFT_PACKAGE_DIR})
install(FILES tools/export_graph.py DESTINATION ${CMAKE_INSTALL_DATADIR}/graft)
