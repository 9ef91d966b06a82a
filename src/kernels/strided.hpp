// Where an element's bytes lie in memory, and copies between that form and a packed stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace tutti {

struct StridedNode;

/// The bytes of one element, in the order in which they travel, as offsets from the element's address. Element i of an
/// array lies i * extent() bytes after the first. Immutable and cheap to copy; its memory grows with the description,
/// not with the data.
class Strided {
 public:
  struct Field;

  /// No bytes.
  Strided() = default;

  /// `bytes` adjacent bytes at offset 0.
  static Strided run(std::uint64_t bytes);
  /// `count` copies of `element`, `stride` bytes apart. The stride may be zero or negative. This and `sequence`
  /// throw Error if the size does not fit in 63 bits.
  static Strided repeat(const Strided& element, std::uint64_t count, std::int64_t stride);
  /// The fields, one after another.
  static Strided sequence(std::span<const Field> fields);

  /// The same bytes with another distance between array elements. Until this is called, the extent is size().
  [[nodiscard]] Strided with_extent(std::int64_t extent) const;

  /// Bytes of data in one element.
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  [[nodiscard]] std::int64_t extent() const noexcept { return extent_; }
  /// The offset of the first byte that travels.
  [[nodiscard]] std::int64_t first() const noexcept { return first_; }
  /// Whether an array of `count` elements is one ascending run of bytes, from first().
  [[nodiscard]] bool is_run(std::uint64_t count) const noexcept {
    return count == 0 || size_ == 0 || (!node_ && (count == 1 || extent_ == static_cast<std::int64_t>(size_)));
  }

  /// The normal form, for memory that `pack` cannot read. Null if an element is one ascending run.
  [[nodiscard]] const StridedNode* node() const noexcept { return node_.get(); }

  /// Copies bytes [offset, offset + bytes) of the packed form of the array at `array`. The range may start and end
  /// anywhere, also inside an element. `array` may be null where the offsets are addresses.
  void pack(std::byte* packed, const std::byte* array, std::uint64_t offset, std::size_t bytes) const noexcept;
  /// The inverse of `pack`. Writes no byte in the gaps. A byte that the array names twice gets either value.
  void unpack(std::byte* array, const std::byte* packed, std::uint64_t offset, std::size_t bytes) const noexcept;

 private:
  Strided(std::shared_ptr<const StridedNode> node, std::uint64_t size, std::int64_t first);

  std::shared_ptr<const StridedNode> node_;  ///< Null if and only if an element is one ascending run.
  std::uint64_t size_ = 0;
  std::int64_t extent_ = 0;
  std::int64_t first_ = 0;
};

/// `count` elements, each one extent after the last, the first at `offset`.
struct Strided::Field {
  std::int64_t offset;
  std::uint64_t count;
  Strided element;
};

}  // namespace tutti
