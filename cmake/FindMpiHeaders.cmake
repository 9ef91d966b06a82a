# Finds mpi.h for each MPI ABI. Sets TUTTI_MPI_ABIS, and makes the header-only target tutti_mpi_header_ABI for each.
# To choose by hand, set TUTTI_OPENMPI_INCLUDE_DIR, TUTTI_MPICH_INCLUDE_DIR or TUTTI_STANDARD_INCLUDE_DIR.

# Debian keeps each MPI in its own folder. Elsewhere, the compiler wrapper on the path lies beside its headers.
find_program(TUTTI_MPICC mpicc)
get_filename_component(wrapper_prefix "${TUTTI_MPICC}/../.." ABSOLUTE)
set(hints
  ${wrapper_prefix}/include
  /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openmpi/include
  /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/mpich
  /usr/include/openmpi-${CMAKE_SYSTEM_PROCESSOR}
  /usr/include/mpich-${CMAKE_SYSTEM_PROCESSOR})
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /include OUTPUT_VARIABLE prefixes)

function(tutti_find_mpi_header abi signature)
  string(TOUPPER TUTTI_${abi}_INCLUDE_DIR variable)
  foreach(folder IN LISTS ${variable} prefixes hints)
    foreach(header IN LISTS ARGN)
      if(EXISTS ${folder}/${header})
        file(STRINGS ${folder}/${header} matches REGEX "^#define +${signature}")
        if(matches)
          set(${variable} ${folder} CACHE PATH "The folder of ${header} for the ${abi} ABI" FORCE)
          # A folder of its own, because the real one may also hold other versions of Tutti's dependencies.
          set(alone ${PROJECT_BINARY_DIR}/mpi-headers/${abi})
          file(CONFIGURE OUTPUT ${alone}/mpi.h CONTENT "#include \"${folder}/${header}\"\n")
          add_library(tutti_mpi_header_${abi} INTERFACE)
          target_include_directories(tutti_mpi_header_${abi} SYSTEM INTERFACE ${alone})
          target_compile_options(tutti_mpi_header_${abi} INTERFACE "SHELL:-idirafter ${folder}")
          target_compile_definitions(tutti_mpi_header_${abi} INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
          set(TUTTI_MPI_ABIS ${TUTTI_MPI_ABIS} ${abi} PARENT_SCOPE)
          return()
        endif()
      endif()
    endforeach()
  endforeach()
endfunction()

set(TUTTI_MPI_ABIS)
if(TUTTI_MPI)
  tutti_find_mpi_header(openmpi "OPEN_MPI " mpi.h)
  tutti_find_mpi_header(mpich "MPICH_(NAME|VERSION) " mpi.h)
  tutti_find_mpi_header(standard "MPI_ABI_VERSION +1" mpi_abi.h mpi.h)
endif()
message(STATUS "MPI front ends: ${TUTTI_MPI_ABIS}")
