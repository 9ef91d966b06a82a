// Memory from the driver. cudaDeviceReset frees it behind its owner's back, and its address may then be somebody
// else's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace tutti::cuda {

class Allocation {
 public:
  using Release = std::function<void(std::byte*)>;

  /// `release` must not throw. It is not called for memory that is lost.
  Allocation(std::byte* data, std::size_t bytes, Release release);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Whether a reset has freed it, or the driver cannot say.
  [[nodiscard]] bool is_lost() const noexcept;

 private:
  std::byte* data_;
  std::size_t bytes_;
  Release release_;
  std::uint64_t id_ = 0;
};

}  // namespace tutti::cuda
