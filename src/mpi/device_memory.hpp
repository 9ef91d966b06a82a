// Tells which buffers the host must not touch.
#pragma once

#include <cstdint>

extern "C" void* __curbrk;  // The end of the heap, which the C library keeps.

namespace tutti::mpi {

/// A GPU runtime other than CUDA is in use now. Tutti cannot tell its pointers from others.
bool has_foreign_gpu_runtime();

/// Finds the ranges below. Call it on the main thread, before any other function here.
void find_host_ranges();

struct HostRanges {
  std::uintptr_t program_start = 0, program_bytes = 0, heap_start = ~std::uintptr_t{0}, stack_start = 0,
                 stack_bytes = 0;
};
inline HostRanges host_ranges;

/// Whether the address lies in the program's heap, its first stack or its own data.
[[gnu::always_inline]] inline bool is_plainly_host(const void* address) {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  const HostRanges& host = host_ranges;
  return (at >= host.heap_start &&
          at < reinterpret_cast<std::uintptr_t>(__atomic_load_n(&__curbrk, __ATOMIC_RELAXED))) ||
         at - host.stack_start < host.stack_bytes || at - host.program_start < host.program_bytes;
}

/// A GPU runtime may be loaded at any time and an address reused, so the answer is never remembered.
bool may_be_on_device(const void* address);

}  // namespace tutti::mpi
