#include "mpi/arguments.hpp"

#include <fmt/format.h>

namespace tutti::mpi {

void refuse(int error_class, const char* format, long long first, long long second) {
  throw Problem{error_class, fmt::format(fmt::runtime(format), first, second)};
}

void Tables::Side::resize(int size) {
  ranks = size;
  views.resize(size);
  lengths.resize(size);
}

bool is_host_buffer(const void* buffer) {
  return buffer != nullptr && buffer != MPI_IN_PLACE && !may_be_on_device(buffer);
}

View view_unusual(const void* buffer, MPI_Count count, const Datatype& type, bool& staged) {
  if (buffer == MPI_IN_PLACE) refuse(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer on this rank");
  staged |= type.opaque;
  if (type.opaque) return {};
  const void* first = shifted(buffer, type.layout.first());
  if (first == nullptr) refuse(MPI_ERR_BUFFER, "a buffer of {} elements is null", count);
  staged |= !is_plainly_host(first) && may_be_on_device(first);
  if (type.layout.is_run(count)) return {static_cast<std::byte*>(const_cast<void*>(first))};
  return {static_cast<std::byte*>(const_cast<void*>(buffer)), &type.layout};
}

}  // namespace tutti::mpi
