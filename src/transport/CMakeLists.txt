tutti_layer(transport
  SOURCES network_transport.cpp node_memory.cpp shared_file.cpp shm_transport.cpp slot_pool.cpp spin.cpp store_tuner.cpp
  USES tutti_schedule Threads::Threads)
