// Tutti's C++ API. For a communicator made from an MPI_Comm, include tutti/mpi.hpp.
#pragma once

#include "tutti/communicator.hpp"  // IWYU pragma: export
#include "tutti/error.hpp"         // IWYU pragma: export
#include "tutti/threads.hpp"       // IWYU pragma: export
#include "tutti/ucx.hpp"           // IWYU pragma: export
