add_executable(bench_planner bench_planner.cpp)
target_include_directories(bench_planner PRIVATE ${PROJECT_SOURCE_DIR}/tests/planner)
target_link_libraries(bench_planner PRIVATE tutti_planner)
