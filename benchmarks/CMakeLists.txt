add_subdirectory(kernels)
if(NOT TARGET bench_planner)
  add_subdirectory(planner)
endif()
