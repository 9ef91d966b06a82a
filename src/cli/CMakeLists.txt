find_package(CLI11 REQUIRED)
add_subdirectory(svg)
add_subdirectory(plan)

add_executable(tutti_cli launch.cpp main.cpp run.cpp)
tutti_share_headers(tutti_cli PRIVATE)
target_link_libraries(tutti_cli PRIVATE tutti_communicator tutti_plan_command CLI11::CLI11)
file(RELATIVE_PATH modules_from_bin /${CMAKE_INSTALL_BINDIR} /${TUTTI_MODULE_DIR})
target_compile_definitions(tutti_cli PRIVATE TUTTI_VERSION="${PROJECT_VERSION}" TUTTI_MODULES_FROM_BIN="${modules_from_bin}")
target_compile_options(tutti_cli PRIVATE -O1) # CLI11 takes long to optimise, and nothing here is hot.
set_target_properties(tutti_cli PROPERTIES
  OUTPUT_NAME tutti
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
install(TARGETS tutti_cli)
