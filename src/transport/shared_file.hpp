// Memory that the processes of a node share, and that has no name in any file system.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tutti {

/// An anonymous file. It vanishes with the last process that holds it, however that ends, and another process can open
/// it only through the owner's /proc folder, which is closed to other users. Failures throw Error::Kind::system.
class SharedFile {
 public:
  /// What another process needs to open the file.
  struct Address {
    std::int32_t process_id = 0;
    std::int32_t descriptor = -1;
    std::uint64_t inode = 0;
  };

  /// Makes an empty file.
  SharedFile();
  explicit SharedFile(const Address& address);
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  [[nodiscard]] Address address() const;

  /// Maps the first `bytes`, which every process must give alike. Pages cost nothing until they are reserved.
  void map(std::size_t bytes);
  /// Backs a range with memory on the caller's NUMA node, so that touching it cannot fail. False if there is none.
  [[nodiscard]] bool reserve(std::size_t offset, std::size_t bytes) const;

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  int descriptor_;
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace tutti
