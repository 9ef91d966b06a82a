tutti_test(links SOURCES plan_test.cpp topology_test.cpp USES tutti_links)
