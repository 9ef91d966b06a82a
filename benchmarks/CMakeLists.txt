add_subdirectory(kernels)
add_subdirectory(mpi)
if(NOT TARGET bench_planner)
  add_subdirectory(planner)
endif()
if(TARGET tutti_scenario) # From the tests.
  add_subdirectory(scale)
endif()
