// A message that stays in its sender's memory, from which a rank of the same node has the kernel copy it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tutti {

/// The sender keeps the original where it is, and sends a copy to the reader.
///
/// A sender whose call fails returns without waiting for the reader, and one that dies may have its process id reused.
/// So each read also fetches the original's seal, and counts only if that is still there.
class Offer {
 public:
  enum class Outcome : std::uint8_t {
    read,
    failed,     ///< The offer is over, or the kernel cannot reach one of the two buffers.
    forbidden,  ///< The system does not let this process read the other.
  };

  void make(const std::byte* data);
  /// From here on, the sender may change or free the data.
  void withdraw();
  /// If it does not succeed, `to` may hold anything.
  [[nodiscard]] Outcome read(std::uint64_t offset, std::span<std::byte> to) const;

 private:
  std::uint64_t seal_;
  const std::uint64_t* original_seal_;
  const std::byte* data_;
  int process_id_;
};

}  // namespace tutti
