tutti_test(topology SOURCES layout_test.cpp machine_test.cpp USES tutti_topology)
