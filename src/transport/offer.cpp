#include "transport/offer.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>

namespace tutti {

void Offer::make(const std::byte* data) {
  seal_ = std::chrono::steady_clock::now().time_since_epoch().count();
  original_seal_ = &seal_;
  data_ = data;
  process_id_ = getpid();
}

void Offer::withdraw() {
  // The load cannot pass the store, and no later store to the data can pass the load.
  std::atomic_ref(seal_).store(0);
  static_cast<void>(std::atomic_ref(seal_).load());
}

Offer::Outcome Offer::read(std::uint64_t offset, std::span<std::byte> to) const {
  std::uint64_t seal = 0;
  // The kernel copies these in order.
  const iovec own[] = {{to.data(), to.size()}, {&seal, sizeof seal}},
              theirs[] = {{const_cast<std::byte*>(data_ + offset), to.size()},
                          {const_cast<std::uint64_t*>(original_seal_), sizeof seal}};
  if (process_vm_readv(process_id_, own, 2, theirs, 2, 0) < 0 && (errno == EPERM || errno == ENOSYS))
    return Outcome::forbidden;
  return seal == seal_ ? Outcome::read : Outcome::failed;
}

}  // namespace tutti
