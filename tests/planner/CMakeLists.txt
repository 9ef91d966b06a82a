tutti_test(planner SOURCES model_test.cpp planner_test.cpp USES tutti_planner)
add_subdirectory(${PROJECT_SOURCE_DIR}/benchmarks/planner ${PROJECT_BINARY_DIR}/benchmarks/planner)
