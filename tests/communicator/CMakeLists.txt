tutti_test(communicator SOURCES profile_test.cpp tuners_test.cpp USES tutti_communicator)
