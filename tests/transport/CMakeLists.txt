tutti_test(transport SOURCES network_transport_test.cpp offer_test.cpp USES tutti_transport)
