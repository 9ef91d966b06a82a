add_library(tutti_random_plan STATIC random_plan.cpp)
target_include_directories(tutti_random_plan PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tutti_random_plan PUBLIC tutti_links)

add_library(tutti_scenario STATIC scenario.cpp)
target_include_directories(tutti_scenario PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tutti_scenario PUBLIC tutti_algorithms)

tutti_test(algorithms SOURCES algorithms_test.cpp offload_cost_test.cpp USES tutti_random_plan tutti_scenario)
