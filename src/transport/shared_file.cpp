#include "transport/shared_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tutti/error.hpp"

namespace tutti {
namespace {

[[noreturn]] void fail(std::string_view what, int code) {
  throw Error(Error::Kind::system, fmt::format("cannot {}: {}", what, std::generic_category().message(code)));
}

}  // namespace

SharedFile::SharedFile() : descriptor_(memfd_create("tutti", MFD_CLOEXEC)) {
  if (descriptor_ < 0) fail("create shared memory", errno);
  fchmod(descriptor_, S_IRUSR | S_IWUSR);
}

SharedFile::SharedFile(const Address& address) {
  const std::string path = fmt::format("/proc/{}/fd/{}", address.process_id, address.descriptor);
  // With another process namespace's /proc, the path may name some other file, which must not even be opened.
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) fail("open " + path, errno);
  if (status.st_ino != address.inode) fail("open " + path, ENOENT);
  descriptor_ = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor_ < 0) fail("open " + path, errno);
}

SharedFile::~SharedFile() {
  if (data_ != nullptr) munmap(data_, bytes_);
  close(descriptor_);
}

SharedFile::Address SharedFile::address() const {
  struct stat status = {};
  fstat(descriptor_, &status);
  return {getpid(), descriptor_, status.st_ino};
}

void SharedFile::map(std::size_t bytes) {
  // Growing past this limit would not fail but kill the process.
  rlimit limit = {};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) fail("size shared memory (ulimit -f)", EFBIG);
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail("size shared memory", errno);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  if (memory == MAP_FAILED) fail("map shared memory", errno);
  data_ = static_cast<std::byte*>(memory);
  bytes_ = bytes;
  madvise(data_, bytes_, MADV_DONTFORK);
  madvise(data_, bytes_, MADV_DONTDUMP);  // A core dump would fill in every unreserved page.
}

bool SharedFile::reserve(std::size_t offset, std::size_t bytes) const {
  // fallocate locks the file, so ranks would allocate one after another. Faults take no such lock, and leave it only
  // the pages that they did not get.
  madvise(data_ + offset, bytes, MADV_POPULATE_WRITE);
  while (fallocate(descriptor_, 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)) != 0)
    if (errno != EINTR) return false;
  return true;
}

}  // namespace tutti
