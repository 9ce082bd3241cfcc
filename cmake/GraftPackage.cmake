# The files behind find_package(graft). They hold no path, so the installed tree can be moved.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/graftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(
  FILES
    ${PROJECT_BINARY_DIR}/graftConfigVersion.cmake cmake/graftConfig.cmake
    cmake/FindLibZip.cmake cmake/FindMETIS.cmake cmake/FindxxHash.cmake cmake/PlainLibrary.cmake
    cmake/TorchWithoutGpu.cmake cmake/YamlCppTarget.cmake
  DESTINATION ${GRAFT_PACKAGE_DIR})
install(FILES tools/export_graph.py DESTINATION ${CMAKE_INSTALL_DATADIR}/graft)
