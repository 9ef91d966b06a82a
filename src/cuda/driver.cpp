// The device interface on the CUDA driver, which is loaded on first need.
#include <cuda.h>
#include <dlfcn.h>

#include <cstring>
#include <limits>
#include <optional>

#include "cuda/device.hpp"
#include "tutti/error.hpp"

asm(".pushsection .rodata\n.balign 64\n.hidden tutti_kernel_image\n"
    "tutti_kernel_image: .incbin \"" TUTTI_KERNEL_IMAGE "\"\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const char tutti_kernel_image[];

namespace tutti::cuda {
namespace {

void* driver() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return library;
}

void* find(const char* name) {
  if (driver() == nullptr) throw Error(Error::Kind::system, "there is no CUDA driver: libcuda.so.1 cannot be loaded");
  void* function = dlsym(driver(), name);
  if (function == nullptr) throw Error(Error::Kind::system, std::string("the CUDA driver is too old to have ") + name);
  return function;
}

// cuda.h renames functions by macros, as cuMemAlloc to cuMemAlloc_v2. The symbol is looked up under the new name.
#define TUTTI_TEXT(symbol) #symbol
#define TUTTI_TRY(function, ...)                                                                   \
  [] {                                                                                             \
    static const auto found = reinterpret_cast<decltype(&(function))>(find(TUTTI_TEXT(function))); \
    return found;                                                                                  \
  }()(__VA_ARGS__)
#define TUTTI_CALL(function, ...) check(#function, TUTTI_TRY(function, __VA_ARGS__))

void check(const char* call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char *name = nullptr, *text = nullptr;
  TUTTI_TRY(cuGetErrorName, result, &name);
  TUTTI_TRY(cuGetErrorString, result, &text);
  throw Error(Error::Kind::system, std::string(call) + " failed with " +
                                       (name != nullptr ? name : "error " + std::to_string(result)) +
                                       (text != nullptr ? std::string(": ") + text : ""));
}

CUdeviceptr on_device(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

// NOLINTBEGIN(bugprone-exception-escape): every driver has the functions that release what it has made.
class Gpu final : public Device {
 public:
  explicit Gpu(int ordinal) : ordinal_(ordinal) {
    TUTTI_CALL(cuDeviceGet, &device_, ordinal);
    TUTTI_CALL(cuDevicePrimaryCtxRetain, &context_, device_);
  }
  ~Gpu() override {
    if (module_ != nullptr && !was_reset()) quietly([&] { TUTTI_TRY(cuModuleUnload, module_); });
    witness_.reset();
    TUTTI_TRY(cuDevicePrimaryCtxRelease, device_);
  }

  /// Comes next. Apart, so that the context is released if it fails.
  void plant_witness() {
    witness_.emplace(take_pinned(1), 1, [this](std::byte* old) { quietly([&] { TUTTI_TRY(cuMemFreeHost, old); }); });
  }

  [[nodiscard]] bool was_reset() const noexcept override { return witness_ && witness_->is_lost(); }

  [[nodiscard]] int ordinal() const override { return ordinal_; }

  [[nodiscard]] std::string bus_id() const override {
    char text[32] = {};
    TUTTI_CALL(cuDeviceGetPCIBusId, text, sizeof text, device_);
    return text;
  }

  bool reach(Device& other) override {
    const Gpu& peer = static_cast<Gpu&>(other);
    int possible = 0;
    if (peer.device_ == device_) return true;
    TUTTI_CALL(cuDeviceCanAccessPeer, &possible, device_, peer.device_);
    if (possible == 0) return false;
    const Current current(context_);
    const CUresult result = TUTTI_TRY(cuCtxEnablePeerAccess, peer.context_, 0);
    if (result == CUDA_ERROR_TOO_MANY_PEERS) return false;
    if (result != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) check("cuCtxEnablePeerAccess", result);
    return true;
  }

  std::shared_ptr<Allocation> allocate(std::size_t bytes) override {
    const Current current(context_);
    CUdeviceptr address = 0;
    TUTTI_CALL(cuMemAlloc, &address, bytes);
    return adopt(reinterpret_cast<std::byte*>(address), bytes,
                 [](std::byte* old) { TUTTI_TRY(cuMemFree, on_device(old)); });
  }

  std::shared_ptr<Allocation> allocate_pinned(std::size_t bytes) override {
    return adopt(take_pinned(bytes), bytes, [](std::byte* old) { TUTTI_TRY(cuMemFreeHost, old); });
  }

  IpcHandle share(const Allocation& memory) override {
    const Current current(context_);
    CUipcMemHandle handle;
    TUTTI_CALL(cuIpcGetMemHandle, &handle, on_device(memory.data()));
    return std::to_array(handle.reserved);
  }

  Memory map(const IpcHandle& shared) override {
    const Current current(context_);
    CUipcMemHandle handle;
    std::memcpy(handle.reserved, shared.data(), shared.size());
    CUdeviceptr address = 0;
    TUTTI_CALL(cuIpcOpenMemHandle, &address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    return own(reinterpret_cast<std::byte*>(address),
               [](std::byte* old) { TUTTI_TRY(cuIpcCloseMemHandle, on_device(old)); });
  }

  std::shared_ptr<CUstream_st> make_stream(Ordering ordering) override {
    const Current current(context_);
    Stream stream = nullptr;
    TUTTI_CALL(cuStreamCreate, &stream, ordering == Ordering::none ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    return own(stream, [](Stream old) { TUTTI_TRY(cuStreamDestroy, old); });
  }

  std::shared_ptr<CUevent_st> make_event() override {
    const Current current(context_);
    Event event = nullptr;
    TUTTI_CALL(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    return own(event, [](Event old) { TUTTI_TRY(cuEventDestroy, old); });
  }

  void record(Event event, Stream stream) override {
    const Current current(context_);
    TUTTI_CALL(cuEventRecord, event, stream);
  }

  void wait(Stream stream, Event event) override {
    const Current current(context_);
    TUTTI_CALL(cuStreamWaitEvent, stream, event, 0);
  }

  bool has_passed(Event event) override {
    const Current current(context_);
    const CUresult result = TUTTI_TRY(cuEventQuery, event);
    if (result != CUDA_ERROR_NOT_READY) check("cuEventQuery", result);
    return result == CUDA_SUCCESS;
  }

  void synchronize(Stream stream) override {
    const Current current(context_);
    TUTTI_CALL(cuStreamSynchronize, stream);
  }

  void transfer(const CopyJob& job, Stream stream) override {
    const Current current(context_);
    TUTTI_CALL(cuMemcpyAsync, on_device(job.to), on_device(job.from), job.bytes, stream);
  }

  void copy_rows(const Rows& rows, bool to_host, Stream stream) override {
    constexpr std::int64_t kLongestPitch = std::numeric_limits<int>::max();
    const Current current(context_);
    if (rows.count > 1 && rows.device_stride >= static_cast<std::int64_t>(rows.bytes) &&
        rows.device_stride <= kLongestPitch && rows.host_stride <= kLongestPitch) {
      const CUDA_MEMCPY2D copy = pitched(rows, to_host);
      TUTTI_CALL(cuMemcpy2DAsync, &copy, stream);
    } else {
      for (std::uint64_t row = 0; row < rows.count; ++row) {
        const CUdeviceptr device = on_device(rows.device) + row * rows.device_stride;
        std::byte* host = rows.host + row * rows.host_stride;
        if (to_host)
          TUTTI_CALL(cuMemcpyDtoHAsync, host, device, rows.bytes, stream);
        else
          TUTTI_CALL(cuMemcpyHtoDAsync, device, host, rows.bytes, stream);
      }
    }
  }

  void load_kernels() override {
    const Current current(context_);
    TUTTI_CALL(cuModuleLoadData, &module_, tutti_kernel_image);
    // Asking for a function also ends its lazy loading, which could otherwise wait for the device inside a call.
    for (std::size_t i = 0; i < functions_.size(); ++i)
      TUTTI_CALL(cuModuleGetFunction, &functions_[i], module_, kKernelNames[i]);
  }

  void launch(Kernel kernel, unsigned blocks, unsigned jobs, const void* batch, Stream stream) override {
    const Current current(context_);
    void* parameters[] = {const_cast<void*>(batch)};
    TUTTI_CALL(cuLaunchKernel, functions_[static_cast<int>(kernel)], blocks, jobs, 1, kThreads, 1, 1, 0, stream,
               parameters, nullptr);
  }

 private:
  class Current {
   public:
    explicit Current(CUcontext context) { TUTTI_CALL(cuCtxPushCurrent, context); }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current() {
      CUcontext context = nullptr;
      TUTTI_TRY(cuCtxPopCurrent, &context);
    }
  };

  std::byte* take_pinned(std::size_t bytes) {
    const Current current(context_);
    void* address = nullptr;
    TUTTI_CALL(cuMemHostAlloc, &address, bytes, CU_MEMHOSTALLOC_PORTABLE);
    return static_cast<std::byte*>(address);
  }

  static CUDA_MEMCPY2D pitched(const Rows& rows, bool to_host) {
    CUDA_MEMCPY2D copy = {};
    copy.WidthInBytes = rows.bytes;
    copy.Height = rows.count;
    (to_host ? copy.srcMemoryType : copy.dstMemoryType) = CU_MEMORYTYPE_DEVICE;
    (to_host ? copy.srcDevice : copy.dstDevice) = on_device(rows.device);
    (to_host ? copy.srcPitch : copy.dstPitch) = rows.device_stride;
    (to_host ? copy.dstMemoryType : copy.srcMemoryType) = CU_MEMORYTYPE_HOST;
    (to_host ? copy.dstPitch : copy.srcPitch) = rows.host_stride;
    copy.srcHost = copy.dstHost = rows.host;
    return copy;
  }

  /// For destructors, which have nobody to tell. At exit the driver may be gone, and its resources with it.
  template <class Release>
  void quietly(const Release& release) noexcept {
    if (TUTTI_TRY(cuCtxPushCurrent, context_) != CUDA_SUCCESS) return;
    release();
    CUcontext context = nullptr;
    TUTTI_TRY(cuCtxPopCurrent, &context);
  }

  template <class Release>
  auto deleter(Release release) {
    return [self = shared_from_this(), this, release](auto* old) { this->quietly([&] { release(old); }); };
  }

  template <class T, class Release>
  std::shared_ptr<T> own(T* resource, Release release) {
    return {resource, deleter([this, release](T* old) {
              if (!was_reset()) release(old);
            })};
  }

  std::shared_ptr<Allocation> adopt(std::byte* data, std::size_t bytes, void (*release)(std::byte*)) {
    return std::make_shared<Allocation>(data, bytes, deleter(release));
  }

  int ordinal_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  std::optional<Allocation> witness_;  // A reset frees it. The context's handle stays the same.
  CUmodule module_ = nullptr;
  std::array<CUfunction, std::size(kKernelNames)> functions_{};
};
// NOLINTEND(bugprone-exception-escape)

}  // namespace

int count_devices() {
  if (driver() == nullptr) return 0;
  const CUresult result = TUTTI_TRY(cuInit, 0);
  if (result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY) return 0;
  check("cuInit", result);
  int count = 0;
  TUTTI_CALL(cuDeviceGetCount, &count);
  return count;
}

std::shared_ptr<Device> open_device(int ordinal) {
  TUTTI_CALL(cuInit, 0);
  if (const int count = count_devices(); ordinal < 0 || ordinal >= count)
    throw Error(Error::Kind::argument,
                "there is no GPU " + std::to_string(ordinal) + ": the CUDA driver shows " + std::to_string(count));
  const auto gpu = std::make_shared<Gpu>(ordinal);
  gpu->plant_witness();
  return gpu;
}

Whereabouts locate(const void* address) {
  if (driver() == nullptr) return {};
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                      CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                      CU_POINTER_ATTRIBUTE_IS_MANAGED};
  unsigned type = 0, plain = 0, managed = 0;
  int ordinal = 0;
  unsigned long long id = 0;
  void* values[] = {&type, &ordinal, &plain, &id, &managed};
  const CUresult result =
      TUTTI_TRY(cuPointerGetAttributes, std::size(attributes), attributes, values, on_device(address));
  if (result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_DEINITIALIZED || result == CUDA_ERROR_NO_DEVICE ||
      result == CUDA_ERROR_STUB_LIBRARY)
    return {};
  check("cuPointerGetAttributes", result);
  if (type == 0) return {};
  return {type != CU_MEMORYTYPE_HOST, ordinal, plain != 0, id, managed != 0};
}

}  // namespace tutti::cuda
