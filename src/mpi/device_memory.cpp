#include "mpi/device_memory.hpp"

#include <link.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>
#include <span>
#include <string>

namespace tutti::mpi {
namespace {

using PointerAttributes = int (*)(unsigned count, const int* attributes, void** values, unsigned long long pointer);

/// The file of a loaded library whose name starts with one of `prefixes`; empty if there is none.
std::string loaded_library(std::initializer_list<std::string_view> prefixes) {
  struct Search {
    std::initializer_list<std::string_view> prefixes;
    std::string found;
  } search = {prefixes, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* argument) {
        Search& own = *static_cast<Search*>(argument);
        const std::string_view path = object->dlpi_name, name = path.substr(path.rfind('/') + 1);
        for (const std::string_view prefix : own.prefixes)
          if (name.starts_with(prefix)) own.found = path;
        return own.found.empty() ? 0 : 1;
      },
      &search);
  return search.found;
}

unsigned long long libraries_ever_loaded() {
  unsigned long long count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* out) {
        *static_cast<unsigned long long*>(out) = object->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

std::atomic<unsigned long long> libraries_seen = 0;
std::atomic<bool> cannot_tell = false;
std::atomic<PointerAttributes> ask_cuda = nullptr;

void look_for_runtimes() {
  const std::string driver = loaded_library({"libcuda.so"});
  if (!driver.empty() && ask_cuda == nullptr) {
    void* handle = dlopen(driver.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    ask_cuda =
        reinterpret_cast<PointerAttributes>(handle != nullptr ? dlsym(handle, "cuPointerGetAttributes") : nullptr);
  }
  cannot_tell = has_foreign_gpu_runtime() || (!driver.empty() && ask_cuda == nullptr);
}

}  // namespace

bool has_foreign_gpu_runtime() {
  return !loaded_library({"libamdhip64.so", "libhsa-runtime64.so", "libze_loader.so"}).empty();
}

void find_host_ranges() {
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void*) {
        for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum))
          if (segment.p_type == PT_LOAD && segment.p_memsz > host_ranges.program_bytes &&
              (segment.p_flags & PF_W) != 0) {
            host_ranges.program_start = program->dlpi_addr + segment.p_vaddr;
            host_ranges.program_bytes = segment.p_memsz;
          }
        return 1;
      },
      nullptr);

  // Both grow only into unmapped addresses, so what is mapped now stays theirs. The heap may also shrink.
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const bool heap = line.ends_with(" [heap]"), stack = line.ends_with(" [stack]");
    if (!heap && !stack) continue;
    std::size_t dash = 0;
    const std::uintptr_t start = std::stoull(line, &dash, 16), end = std::stoull(line.substr(dash + 1), nullptr, 16);
    if (heap) host_ranges.heap_start = std::min(host_ranges.heap_start, start);
    if (stack) host_ranges.stack_start = start, host_ranges.stack_bytes = end - start;
  }
}

bool may_be_on_device(const void* address) {
  if (const auto loaded = libraries_ever_loaded(); loaded != libraries_seen.load(std::memory_order_acquire)) {
    static std::mutex one_at_a_time;
    const std::lock_guard hold(one_at_a_time);
    look_for_runtimes();
    libraries_seen.store(loaded, std::memory_order_release);
  }
  if (cannot_tell.load(std::memory_order_relaxed)) return true;
  const PointerAttributes ask = ask_cuda.load(std::memory_order_relaxed);
  if (ask == nullptr) return false;

  // The driver's CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_MEMORYTYPE_HOST and CUDA_ERROR_NOT_INITIALIZED. Memory that it
  // does not know has type 0, and a stub driver or one that is shutting down has no memory.
  constexpr int kMemoryType = 2, kHostMemory = 1, kNotInitialized = 3, kDeinitialized = 4, kStubLibrary = 34,
                kNoDevice = 100;
  unsigned type = 0;
  void* value = &type;
  const int status = ask(1, &kMemoryType, &value, reinterpret_cast<std::uintptr_t>(address));
  if (status == 0) return type > kHostMemory;
  return status != kNotInitialized && status != kDeinitialized && status != kStubLibrary && status != kNoDevice;
}

}  // namespace tutti::mpi
