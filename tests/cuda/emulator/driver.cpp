// The part of CUDA's driver interface that Tutti and its tests use, on the emulated machine. It is built as
// libcuda.so.1, so the product's own CUDA code is what the tests run.
#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <string>

#include "controls.h"
#include "cuda/jobs.hpp"
#include "machine.hpp"

struct CUctx_st {
  int ordinal;
  CUstream_st* default_stream;
};
struct CUevent_st {
  int ordinal;
  CUstream_st* stream = nullptr;
  emulator::Clock clock{};
};
struct CUmod_st {
  int ordinal;
};

namespace {

using namespace emulator;
using Kind = Allocation::Kind;
using tutti::cuda::kKernelNames;

struct Counter {
  std::uint64_t calls = 0;
  int successes_left = -1;
};
struct Exported {
  int process, file, ordinal;
  std::uint64_t bytes;
};

auto& counters = *new std::map<std::string, Counter>;
CUctx_st contexts[kGpus];
char functions[kGpus][std::size(kKernelNames)];
std::int64_t resources = 0;
/// The device of each stream, event and module, or kHost once a reset has destroyed it.
auto& handles = *new std::map<const void*, int>;
// Not a vector, which would be gone before the static destructors that still need it.
thread_local std::array<CUcontext, 8> pushed;
thread_local std::size_t depth = 0;

#define ENTER                            \
  Lock lock(machine().lock);             \
  Counter& counter = counters[__func__]; \
  ++counter.calls;                       \
  if (counter.successes_left >= 0 && counter.successes_left-- == 0) return CUDA_ERROR_UNKNOWN
#define REQUIRE(condition, error) \
  if (!(condition)) return CUDA_ERROR_##error
#define ENTER_CONTEXT \
  ENTER;              \
  REQUIRE(depth > 0, INVALID_CONTEXT)

int here() { return pushed[depth - 1]->ordinal; }

template <class T>
T* made(T* handle) {
  handles[handle] = here();
  return handle;
}

template <class T>
T* live(T* handle) {
  if (handles.at(handle) == kHost) fault("a handle is used after a reset");
  return handle;
}

CUstream_st& resolve(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_PER_THREAD ? *contexts[here()].default_stream : *live(stream);
}

void learn(const Clock& clock) {
  for (const auto& [stream, tick] : clock) stream->known = std::max(stream->known, tick);
}

void drain(Lock& lock, CUstream_st& stream) {
  const Clock clock = stream.clock;
  stream.await(lock, stream.clock[&stream]);
  learn(clock);
}

CUresult add_memory(CUdeviceptr* address, Kind kind, int ordinal, std::uint64_t bytes, int file) {
  static std::uint64_t ids = 0;
  REQUIRE(bytes > 0 && file >= 0, INVALID_VALUE);
  REQUIRE(kind == Kind::imported || ftruncate(file, static_cast<off_t>(bytes)) == 0, OUT_OF_MEMORY);
  void* contents = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  void* seen =
      kind == Kind::pinned || kind == Kind::managed ? contents : mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, file, 0);
  REQUIRE(contents != MAP_FAILED && seen != MAP_FAILED, OUT_OF_MEMORY);
  *address = reinterpret_cast<CUdeviceptr>(seen);
  machine().allocations.insert({*address, {kind, ordinal, bytes, static_cast<std::byte*>(contents), file, ++ids}});
  ++resources;
  return CUDA_SUCCESS;
}

CUresult allocate(CUdeviceptr* address, Kind kind, std::uint64_t bytes) {
  return add_memory(address, kind, here(), bytes, memfd_create("emulated GPU memory", MFD_CLOEXEC));
}

CUresult release(CUdeviceptr address) {
  const auto found = machine().allocations.find(address);
  if (found == machine().allocations.end()) fault("memory is freed that does not exist");
  const Allocation& memory = found->second;
  for (const Allocation::Use& use : memory.uses)
    if (use.tick > use.stream->known) fault("memory is freed that a stream may still use");
  if (address != reinterpret_cast<CUdeviceptr>(memory.contents)) munmap(reinterpret_cast<void*>(address), memory.bytes);
  munmap(memory.contents, memory.bytes);
  close(memory.file);
  machine().allocations.erase(found);
  --resources;
  return CUDA_SUCCESS;
}

/// Between device memory and pageable memory, for which the host waits.
CUresult copy_now(Lock& lock, CUstream_st& stream, const CUDA_MEMCPY2D& copy) {
  const bool to_host = copy.dstMemoryType == CU_MEMORYTYPE_HOST;
  REQUIRE(copy.srcPitch >= copy.WidthInBytes && copy.dstPitch >= copy.WidthInBytes, INVALID_VALUE);
  drain(lock, stream);
  for (std::size_t row = 0; row < copy.Height; ++row) {
    const CUdeviceptr address = to_host ? copy.srcDevice + row * copy.srcPitch : copy.dstDevice + row * copy.dstPitch;
    std::byte* device = Operation(stream, false).touch(reinterpret_cast<void*>(address), copy.WidthInBytes, !to_host);
    std::memcpy(to_host ? static_cast<std::byte*>(copy.dstHost) + row * copy.dstPitch : device,
                to_host ? device : static_cast<const std::byte*>(copy.srcHost) + row * copy.srcPitch,
                copy.WidthInBytes);
    stream.known = stream.done = ++stream.clock[&stream];
  }
  machine().traffic[to_host ? here() + 1 : 0][to_host ? 0 : here() + 1] += copy.WidthInBytes * copy.Height;
  return CUDA_SUCCESS;
}

CUDA_MEMCPY2D one_row(CUdeviceptr device, const void* host, std::size_t bytes, CUmemorytype target) {
  CUDA_MEMCPY2D copy = {};
  copy.srcDevice = copy.dstDevice = device;
  copy.srcHost = copy.dstHost = const_cast<void*>(host);
  copy.srcPitch = copy.dstPitch = copy.WidthInBytes = bytes;
  copy.Height = 1;
  copy.dstMemoryType = target;
  return copy;
}

CUresult count(int change) {
  resources += change;
  return CUDA_SUCCESS;
}

template <class T>
CUresult answer(T* place, T value) {
  *place = value;
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* number) { return answer<int>(number, kGpus); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice a, CUdevice b) { return answer<int>(can, kNvlinks[a][b] > 0); }

CUresult cuGetErrorName(CUresult error, const char** name) {
  return answer<const char*>(name, error == CUDA_ERROR_UNKNOWN ? "CUDA_ERROR_UNKNOWN" : nullptr);
}
CUresult cuGetErrorString(CUresult /*error*/, const char** text) { return answer<const char*>(text, "emulated"); }

CUresult cuDeviceGetPCIBusId(char* text, int room, CUdevice device) {
  std::snprintf(text, room, "0000:%02X:00.0", device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ENTER;
  if (contexts[device].default_stream == nullptr) contexts[device] = {device, new CUstream_st(device)};
  *context = &contexts[device];
  return count(1);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  ENTER;
  return count(-1);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  ENTER;
  for (auto next = machine().allocations.begin(); next != machine().allocations.end();)
    if (const auto& [address, memory] = *next++; memory.ordinal == device) release(address);
  for (auto& [handle, ordinal] : handles)
    if (ordinal == device) ordinal = kHost;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  pushed.at(depth++) = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = pushed.at(--depth);
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned /*flags*/) {
  ENTER_CONTEXT;
  REQUIRE(kNvlinks[here()][peer->ordinal] > 0, PEER_ACCESS_UNSUPPORTED);
  REQUIRE(!machine().reaches[here()][peer->ordinal], PEER_ACCESS_ALREADY_ENABLED);
  return answer(&machine().reaches[here()][peer->ordinal], true);
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  ENTER_CONTEXT;
  return allocate(address, Kind::plain, bytes);
}

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes, CUstream /*stream*/) {
  ENTER_CONTEXT;
  return allocate(address, Kind::pooled, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned /*flags*/) {
  ENTER_CONTEXT;
  return allocate(address, Kind::managed, bytes);
}

CUresult cuMemHostAlloc(void** address, std::size_t bytes, unsigned /*flags*/) {
  ENTER_CONTEXT;
  return allocate(reinterpret_cast<CUdeviceptr*>(address), Kind::pinned, bytes);
}

CUresult cuMemFree(CUdeviceptr address) {
  ENTER_CONTEXT;
  return release(address);
}

CUresult cuMemFreeHost(void* address) { return cuMemFree(reinterpret_cast<CUdeviceptr>(address)); }
CUresult cuIpcCloseMemHandle(CUdeviceptr address) { return cuMemFree(address); }

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  ENTER_CONTEXT;
  const auto found = machine().allocations.find(address);
  REQUIRE(found != machine().allocations.end() && found->second.kind == Kind::plain, INVALID_VALUE);
  const Exported exported = {getpid(), found->second.file, found->second.ordinal, found->second.bytes};
  std::memcpy(handle->reserved, &exported, sizeof exported);
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned /*flags*/) {
  ENTER_CONTEXT;
  Exported exported;
  std::memcpy(&exported, handle.reserved, sizeof exported);
  REQUIRE(exported.process != getpid(), INVALID_CONTEXT);
  REQUIRE(exported.ordinal == here() || kNvlinks[here()][exported.ordinal] > 0, PEER_ACCESS_UNSUPPORTED);
  const std::string path = "/proc/" + std::to_string(exported.process) + "/fd/" + std::to_string(exported.file);
  return add_memory(address, Kind::imported, exported.ordinal, exported.bytes, open(path.c_str(), O_RDWR | O_CLOEXEC));
}

CUresult cuPointerGetAttributes(unsigned number, CUpointer_attribute* attributes, void** values, CUdeviceptr address) {
  ENTER;
  const auto found = machine().find(address);
  const bool known = found != machine().allocations.end();
  const Allocation none = {}, &memory = known ? found->second : none;
  for (unsigned i = 0; i < number; ++i) {
    auto* word = static_cast<int*>(values[i]);
    if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
      *word = !known ? 0 : memory.kind == Kind::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
      *word = known ? memory.ordinal : CU_DEVICE_INVALID;
    else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
      *word = known && memory.kind == Kind::plain;
    else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
      *word = known && memory.kind == Kind::managed;
    else if (attributes[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID)
      *static_cast<unsigned long long*>(values[i]) = memory.id;
    else
      return CUDA_ERROR_NOT_SUPPORTED;
  }
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  ENTER_CONTEXT;
  *stream = machine().streams.emplace_back(made(new CUstream_st(here())));
  return count(1);
}

/// It stays, because clocks name it.
CUresult cuStreamDestroy(CUstream stream) {
  ENTER_CONTEXT;
  live(stream);
  return count(-1);
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER_CONTEXT;
  drain(lock, resolve(stream));
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  ENTER_CONTEXT;
  *event = made(new CUevent_st{here()});
  return count(1);
}

CUresult cuEventDestroy(CUevent event) {
  ENTER_CONTEXT;
  delete live(event);
  return count(-1);
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  ENTER_CONTEXT;
  CUstream_st& stream = resolve(handle);
  REQUIRE(event->ordinal == stream.ordinal, INVALID_HANDLE);
  *event = {event->ordinal, &stream, stream.clock};
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  ENTER_CONTEXT;
  if (event->stream == nullptr) fault("an event is queried that was never recorded");
  REQUIRE(event->stream->done >= event->clock[event->stream], NOT_READY);
  learn(event->clock);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned /*flags*/) {
  ENTER_CONTEXT;
  if (event->stream == nullptr) fault("a stream waits for an event that was never recorded");
  CUstream_st& stream = resolve(handle);
  for (const auto& [other, tick] : event->clock) stream.clock[other] = std::max(stream.clock[other], tick);
  stream.queue([other = event->stream, tick = event->clock[event->stream]](Lock& held) { other->await(held, tick); });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream handle) {
  ENTER_CONTEXT;
  Operation operation(resolve(handle), false);
  const std::byte* source = operation.touch(reinterpret_cast<void*>(from), bytes, false);
  operation.next_job();
  std::byte* target = operation.touch(reinterpret_cast<void*>(to), bytes, true);
  resolve(handle).queue([=](Lock&) { std::memcpy(target, source, bytes); });
  return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  ENTER_CONTEXT;
  return copy_now(lock, resolve(stream), *copy);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  ENTER_CONTEXT;
  return copy_now(lock, resolve(stream), one_row(from, to, bytes, CU_MEMORYTYPE_HOST));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  ENTER_CONTEXT;
  return copy_now(lock, resolve(stream), one_row(to, from, bytes, CU_MEMORYTYPE_DEVICE));
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  constexpr std::uint32_t kFatBinary = 0xba55ed50;
  ENTER_CONTEXT;
  REQUIRE(std::memcmp(image, &kFatBinary, sizeof kFatBinary) == 0, INVALID_IMAGE);
  *module = made(new CUmod_st{here()});
  return count(1);
}

CUresult cuModuleUnload(CUmodule module) {
  ENTER_CONTEXT;
  delete live(module);
  return count(-1);
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  for (std::size_t i = 0; i < std::size(kKernelNames); ++i)
    if (std::strcmp(name, kKernelNames[i]) == 0)
      return answer(function, reinterpret_cast<CUfunction>(&functions[module->ordinal][i]));
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned jobs, unsigned /*depth*/, unsigned threads,
                        unsigned /*height*/, unsigned /*layers*/, unsigned /*shared*/, CUstream handle,
                        void** parameters, void** /*extra*/) {
  ENTER_CONTEXT;
  CUstream_st& stream = resolve(handle);
  const auto kernel = reinterpret_cast<std::uintptr_t>(function) - reinterpret_cast<std::uintptr_t>(functions[here()]);
  REQUIRE(kernel < std::size(kKernelNames) && stream.ordinal == here(), INVALID_HANDLE);
  REQUIRE(blocks > 0 && jobs > 0 && threads == tutti::cuda::kThreads, INVALID_VALUE);
  stream.queue(
      [run = prepare_kernel(static_cast<int>(kernel), blocks, jobs, parameters[0], {stream, true})](Lock&) { run(); });
  return CUDA_SUCCESS;
}

void emulator_fail(const char* function, int successes) {
  const Lock lock(machine().lock);
  counters[function].successes_left = successes;
}

void emulator_stall(int seconds) {
  const Lock lock(machine().lock);
  machine().stall_seconds = seconds;
}

std::uint64_t emulator_calls(const char* function) {
  const Lock lock(machine().lock);
  return counters[function].calls;
}

std::uint64_t emulator_traffic(int from, int to) { return machine().traffic[from + 1][to + 1]; }

std::int64_t emulator_resources() { return resources; }

void* emulator_contents(const void* address) {
  const Lock lock(machine().lock);
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  const auto found = machine().find(at);
  return found == machine().allocations.end() ? const_cast<void*>(address)
                                              : found->second.contents + (at - found->first);
}
