// Stands in for driver.cpp in a build without the CUDA toolkit.
#include "cuda/device.hpp"
#include "tutti/error.hpp"

namespace tutti::cuda {

int count_devices() { return 0; }

std::shared_ptr<Device> open_device(int /*ordinal*/) {
  throw Error(Error::Kind::system, "this Tutti was built without CUDA; build it again with nvcc on the PATH");
}

Whereabouts locate(const void* /*address*/) {
  open_device(0);
  return {};
}

}  // namespace tutti::cuda
