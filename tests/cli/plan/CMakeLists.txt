tutti_test(plan_command SOURCES command_test.cpp USES tutti_plan_command)
