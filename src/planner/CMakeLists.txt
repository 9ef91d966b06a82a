pkg_check_modules(clp REQUIRED IMPORTED_TARGET clp)

tutti_layer(planner
  SOURCES balance.cpp cuts.cpp direct.cpp flatten.cpp flow.cpp linear_program.cpp network.cpp packing.cpp planner.cpp
          rings.cpp router.cpp routing.cpp search.cpp steps.cpp tree.cpp
  USES tutti_links)
target_link_libraries(tutti_planner PRIVATE PkgConfig::clp)
