# Schedules on GPUs. The driver is loaded at run time and the kernels are an embedded image, so nothing links to CUDA.
tutti_layer(streams
  SOURCES allocation.cpp ferry.cpp host_pool.cpp lane.cpp packing.cpp repertoire.cpp station.cpp stream_runner.cpp
  USES tutti_communicator ${CMAKE_DL_LIBS})

if(CUDAToolkit_FOUND)
  # A fused multiply-add would round differently from the CPU.
  tutti_nvcc(kernels.fatbin kernels.cu -fatbin --fmad=false --expt-relaxed-constexpr)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
  target_sources(tutti_streams PRIVATE driver.cpp ${image})
  target_include_directories(tutti_streams SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_source_files_properties(driver.cpp PROPERTIES
    OBJECT_DEPENDS ${image} COMPILE_DEFINITIONS TUTTI_KERNEL_IMAGE="${image}")
else()
  message(STATUS "No usable CUDA toolkit of version 12 or later: Tutti will see no GPUs")
  target_sources(tutti_streams PRIVATE absent.cpp)
endif()

# The C++ API for the GPUs of one process. It plans routes, so it is a library of its own. The tests link its objects.
add_library(tutti_devices OBJECT api/device_group.cpp api/navigator.cpp api/nvml.cpp)
tutti_unite(tutti_devices)
target_include_directories(tutti_devices PUBLIC $<TARGET_PROPERTY:tutti_api,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(tutti_devices PUBLIC tutti_streams tutti_planner)

add_library(tutti_cuda SHARED $<FILTER:$<TARGET_OBJECTS:tutti_api>,INCLUDE,/binding\\.>)
add_library(tutti::cuda ALIAS tutti_cuda)
target_link_libraries(tutti_cuda PRIVATE tutti_devices INTERFACE tutti)
target_link_options(tutti_cuda PRIVATE -Wl,--gc-sections -Wl,--exclude-libs,ALL)
get_target_property(soversion tutti SOVERSION)
set_target_properties(tutti_cuda PROPERTIES
  OUTPUT_NAME tutti-cuda
  EXPORT_NAME cuda
  VERSION ${PROJECT_VERSION}
  SOVERSION ${soversion}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
install(TARGETS tutti_cuda EXPORT tutti)
