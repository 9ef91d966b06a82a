#include "cuda/allocation.hpp"

#include <utility>

#include "cuda/device.hpp"
#include "tutti/error.hpp"

namespace tutti::cuda {

Allocation::Allocation(std::byte* data, std::size_t bytes, Release release)
    : data_(data), bytes_(bytes), release_(std::move(release)) {
  try {
    id_ = locate(data_).id;
  } catch (const Error&) {
    release_(data_);
    throw;
  }
}

Allocation::~Allocation() {
  if (!is_lost()) release_(data_);
}

bool Allocation::is_lost() const noexcept {
  try {
    return locate(data_).id != id_;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace tutti::cuda
