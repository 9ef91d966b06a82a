add_executable(bench_schedules bench_schedules.cpp)
target_link_libraries(bench_schedules PRIVATE tutti_scenario)

pkg_check_modules(simgrid IMPORTED_TARGET simgrid>=3.32 simgrid<3.33) # Its platform interface changes with each release.
if(simgrid_FOUND)
  add_executable(bench_simulated
    allreduce_study.cpp bench_simulated.cpp host_mpi.cpp network.cpp offload_study.cpp platform.cpp simulator.cpp)
  tutti_unite(bench_simulated)
  target_link_libraries(bench_simulated PRIVATE tutti_scenario tutti_transport PkgConfig::simgrid)
endif()
