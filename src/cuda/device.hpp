// All that Tutti asks of a GPU. Every function throws Error::Kind::system, naming the CUDA call that failed.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "cuda/allocation.hpp"
#include "cuda/jobs.hpp"
#include "tutti/error.hpp"

struct CUstream_st;
struct CUevent_st;

namespace tutti::cuda {

using Stream = CUstream_st*;
using Event = CUevent_st*;
using Memory = std::shared_ptr<std::byte>;
using IpcHandle = std::array<char, 64>;

inline Memory pageable_memory(std::size_t bytes) { return {new std::byte[bytes], std::default_delete<std::byte[]>()}; }

/// Whether a stream and the legacy default stream wait for each other.
enum class Ordering : std::uint8_t { with_default, none };
/// The calling thread's own stream, which is ordered with the default one.
inline Stream thread_stream() { return reinterpret_cast<Stream>(2); }

/// `count` runs of `bytes` in device memory and in host memory.
struct Rows {
  std::byte* device;
  std::byte* host;
  std::uint64_t bytes;
  std::uint64_t count = 1;
  std::int64_t device_stride = 0;
  std::uint64_t host_stride = 0;
};

/// One GPU, in its primary context, which is the one that the CUDA runtime uses. The caller's current context never
/// changes. What a device makes keeps it alive.
class Device : public std::enable_shared_from_this<Device> {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual int ordinal() const = 0;
  [[nodiscard]] virtual std::string bus_id() const = 0;
  /// Whether cudaDeviceReset has destroyed its streams, events and kernels. They may then only be dropped.
  [[nodiscard]] virtual bool was_reset() const noexcept = 0;
  void refuse_if_reset() const {
    if (was_reset())
      throw Error(Error::Kind::system,
                  "GPU " + std::to_string(ordinal()) + " has been reset since the group first used it");
  }
  /// Lets this device's kernels read what `other` allocates, and says whether the hardware can.
  virtual bool reach(Device& other) = 0;

  virtual std::shared_ptr<Allocation> allocate(std::size_t bytes) = 0;
  virtual std::shared_ptr<Allocation> allocate_pinned(std::size_t bytes) = 0;
  virtual IpcHandle share(const Allocation& memory) = 0;
  /// Another process's memory.
  virtual Memory map(const IpcHandle& handle) = 0;

  virtual std::shared_ptr<CUstream_st> make_stream(Ordering ordering) = 0;
  virtual std::shared_ptr<CUevent_st> make_event() = 0;
  virtual void record(Event event, Stream stream) = 0;
  virtual void wait(Stream stream, Event event) = 0;
  virtual bool has_passed(Event event) = 0;
  virtual void synchronize(Stream stream) = 0;

  /// By a copy engine, between any devices and pinned memory.
  virtual void transfer(const CopyJob& job, Stream stream) = 0;
  /// The host memory may be pageable.
  virtual void copy_rows(const Rows& rows, bool to_host, Stream stream) = 0;

  /// Must come before `launch`. It may wait for the whole device.
  virtual void load_kernels() = 0;
  virtual void launch(Kernel kernel, unsigned blocks, unsigned jobs, const void* batch, Stream stream) = 0;
};

/// Zero if there is no driver.
int count_devices();
std::shared_ptr<Device> open_device(int ordinal);

struct Whereabouts {
  bool is_on_device = false;
  int ordinal = 0;
  /// Whether Device::reach covers it. It does not cover memory pools and virtual mappings.
  bool is_reachable = false;
  /// Of the allocation. Unlike its address, this is never used again.
  std::uint64_t id = 0;
  bool is_managed = false;
};

/// Does not start the driver: until the program has, all memory is the host's.
Whereabouts locate(const void* address);

}  // namespace tutti::cuda
