find_package(CLI11 REQUIRED)

tutti_layer(plan_command SOURCES command.cpp picture.cpp report.cpp run.cpp USES tutti_planner tutti_svg CLI11::CLI11)
# The time goes in the planner, and CLI11 takes twice as long to compile at -O3.
target_compile_options(tutti_plan_command PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
