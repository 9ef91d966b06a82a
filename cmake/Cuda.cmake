# Finds the CUDA toolkit, and runs nvcc. CUDA is not enabled as a language, which would slow every configuration for
# the sake of a few files.

option(TUTTI_CUDA "Build the GPU kernels if the CUDA toolkit is found" ON)
set(TUTTI_CUDA_ARCHITECTURES 80 90 CACHE STRING "GPUs to make machine code for, oldest first; newer ones use PTX")

if(TUTTI_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()

function(tutti_nvcc_accepts result compiler)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${compiler} -std=c++20 -E -x cu /dev/null
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# A toolkit refuses compilers that are newer than itself, as CUDA 13.0 does GCC 16.
if(CUDAToolkit_FOUND)
  find_program(TUTTI_NVCC_HOST NAMES $ENV{NVCC_CCBIN} g++ g++-15 g++-14 g++-13 g++-12 g++-11
    VALIDATOR tutti_nvcc_accepts DOC "The host compiler for nvcc")
  if(NOT TUTTI_NVCC_HOST)
    message(WARNING "nvcc accepts no g++ on the PATH, so Tutti will see no GPUs. Name one in TUTTI_NVCC_HOST.")
    set(CUDAToolkit_FOUND FALSE)
  endif()
endif()

# tutti_nvcc(OUTPUT SOURCE OPTION...) makes a file in the current binary folder.
function(tutti_nvcc output source)
  # One virtual architecture serves all, so the source is parsed for the device only once.
  list(GET TUTTI_CUDA_ARCHITECTURES 0 oldest)
  list(JOIN TUTTI_CUDA_ARCHITECTURES ",sm_" machines)
  add_custom_command(OUTPUT ${output} DEPENDS ${source} DEPFILE ${output}.d VERBATIM
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${TUTTI_NVCC_HOST} -std=c++20 -O1
            -arch=compute_${oldest} -code=sm_${machines},compute_${oldest} -Xcompiler=-fPIC
            -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src ${ARGN}
            -MD -MF ${output}.d -o ${output} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
endfunction()

# tutti_cuda_program(NAME SOURCE USES...) makes a program that uses the CUDA runtime, with TUTTI_NVCC_OPTIONS.
function(tutti_cuda_program name source)
  tutti_nvcc(${name}.o ${source} -c --extended-lambda ${TUTTI_NVCC_OPTIONS})
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PRIVATE ${ARGN} CUDA::cudart_static)
endfunction()
