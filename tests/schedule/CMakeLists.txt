tutti_test(schedule SOURCES builder_test.cpp checker_test.cpp USES tutti_schedule)
