// Decides who runs a collective. That may depend only on what MPI makes equal on all ranks, or on what they agreed in
// MPI_Init.
#pragma once

#include <functional>

#include "mpi/host.hpp"
#include "mpi/job.hpp"

namespace tutti::mpi {

/// A call whose argument types have been erased.
struct Interception {
  Collective kind;
  Form form;
  MPI_Comm comm;
  int root;
  const void* arguments;
  Translation (*translate)(const void* arguments, Form form, Rank me, int ranks, Tables& tables);
  std::array<std::vector<Typed>, 2> (*blocks)(const void* arguments, Rank me, int ranks);
};

/// Handles every case. `host` makes the call in the host MPI.
int intercept(const Interception& call, const std::function<int()>& host);

template <class A, class Host>
[[gnu::noinline]] int intercept_any(const A arguments, Form form, const Host host) {
  return intercept(
      {A::kind, form, arguments.comm, arguments.root, &arguments,
       [](const void* erased, Form as, Rank me, int ranks, Tables& tables) {
         return translate(*static_cast<const A*>(erased), as, me, ranks, tables);
       },
       [](const void* erased, Rank me, int ranks) { return blocks_of(*static_cast<const A*>(erased), me, ranks); }},
      std::cref(host));
}

/// `originals` are the function's arguments, for the host. With `inlined`, the usual case makes no call on its way.
template <Name name, bool inlined, class A, class... Originals>
[[gnu::always_inline]] inline int intercept(const A& arguments, Originals... originals) {
  if constexpr (inlined) {
    Comm* comm = comms->find_quickly(arguments.comm);
    if (comm != nullptr && (comm->direct >> static_cast<int>(A::kind) & 1) != 0) [[likely]] {
      try {
        Team& team = *comm->team;
        const Translation plain = translate(arguments, Form::blocking, team.rank(), team.size(), comm->tables);
        if (plain.route == Route::tutti && !plain.staged_input && !plain.staged_output) [[likely]] {
          team.run<A::kind>(plain.call, plain.buffers);
          return MPI_SUCCESS;
        }
      } catch (...) {
        return raise_current(arguments.comm, A::kind, Form::blocking);
      }
    }
  }
  return intercept_any(arguments, Form::blocking, [=] { return call_host(name, originals...); });
}

}  // namespace tutti::mpi
