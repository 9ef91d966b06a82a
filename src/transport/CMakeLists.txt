tutti_layer(transport
  SOURCES network_transport.cpp node_memory.cpp offer.cpp shared_file.cpp shm_transport.cpp slot_pool.cpp spin.cpp
          store_tuner.cpp
  USES tutti_schedule Threads::Threads)

# From this layer up. GCC would clear a structure with `rep stos`, which takes a tenth of a short call to start.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  target_compile_options(tutti_transport PUBLIC $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mstringop-strategy=libcall>)
endif()

# Only the headers are needed: see ucx_library.hpp.
find_path(TUTTI_UCX_INCLUDE_DIR ucp/api/ucp.h)
if(TUTTI_UCX AND TUTTI_UCX_INCLUDE_DIR)
  target_sources(tutti_transport PRIVATE ucx_link.cpp)
  target_include_directories(tutti_transport SYSTEM PRIVATE ${TUTTI_UCX_INCLUDE_DIR})
  target_link_libraries(tutti_transport PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(tutti_transport PRIVATE ucx_absent.cpp)
endif()
