/* A part of an MPI library that is linked to ROCm, whether or not the machine has a GPU. */
#include <stddef.h>

int hipMalloc(void** memory, size_t bytes);

int transport_allocate(void** memory, size_t bytes) { return hipMalloc(memory, bytes); }
