// The host MPI's own versions of the functions that Tutti stands in for.
#pragma once

#include <mpi.h>

#include <array>
#include <string>

#include "mpi/names.hpp"

namespace tutti::mpi {

inline std::array<void*, kNames> host_functions;

/// Reports an error to the communicator's handler, and returns its code.
int raise(MPI_Comm comm, int error_class, const std::string& text);

int lack_host_function();

/// The arguments must have exactly the types that the function takes.
template <class... Arguments>
int call_host(Name name, Arguments... arguments) {
  void* function = host_functions[static_cast<int>(name)];
  if (function == nullptr) [[unlikely]]
    return lack_host_function();
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

/// Where the wrappers are entered.
class Wrappers {
 public:
  explicit Wrappers(void** table) : table_(table) {}

  template <class... Arguments>
  void add(Name name, int (*wrapper)(Arguments...)) {
    table_[static_cast<int>(name)] = reinterpret_cast<void*>(wrapper);
  }

 private:
  void** table_;
};

void wrap_collectives(Wrappers wrappers);
void wrap_requests(Wrappers wrappers);
void wrap_constructors(Wrappers wrappers);

}  // namespace tutti::mpi
