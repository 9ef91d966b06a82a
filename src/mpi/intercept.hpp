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
  MPI_Request* request;
  const void* arguments;
  void (*translate)(const void* arguments, Form form, Rank me, int ranks, Tables& tables, Translation& out);
  std::array<std::vector<Typed>, 2> (*blocks)(const void* arguments, Rank me, int ranks);
};

/// Handles every case. `host` makes the call in the host MPI.
int intercept(const Interception& call, const std::function<int()>& host);

template <class A>
[[gnu::noinline]] int intercept(const A& arguments, Form form, MPI_Request* request, const std::function<int()>& host) {
  return intercept(
      {A::kind, form, arguments.comm, arguments.root, request, &arguments,
       [](const void* erased, Form as, Rank me, int ranks, Tables& tables, Translation& out) {
         out.obstacles = translate<false>(*static_cast<const A*>(erased), as, me, ranks, tables, out.call, out.buffers);
       },
       [](const void* erased, Rank me, int ranks) { return blocks_of(*static_cast<const A*>(erased), me, ranks); }},
      host);
}

/// The wrappers of one collective. `describe` takes the parameters of its blocking form.
template <auto describe, class = decltype(describe)>
struct Wrapped;

template <auto describe, class A, class... Parameters>
struct Wrapped<describe, A (*)(Parameters...)> {
  template <Name name>
  [[gnu::noinline]] static int blocking(Parameters... parameters) {
    const auto host = [=] { return call_host(name, parameters...); };
    return intercept(describe(parameters...), Form::blocking, nullptr, std::cref(host));
  }

  /// The same, but the usual case makes no call on its way.
  template <Name name>
  static int quick(Parameters... parameters) {
    const A arguments = describe(parameters...);
    Comm* comm = comms->find_quickly(arguments.comm);
    if (comm != nullptr && (comm->direct >> static_cast<int>(A::kind) & 1) != 0) [[likely]] {
      try {
        Team& team = *comm->team;
        Call call;
        Buffers buffers;
        if (!translate<true>(arguments, Form::blocking, team.rank(), team.size(), comm->tables, call, buffers).any())
            [[likely]] {
          team.run<A::kind>(call, buffers);
          return MPI_SUCCESS;
        }
      } catch (...) {
        return raise_current(arguments.comm, A::kind, Form::blocking);
      }
    }
    return blocking<name>(parameters...);
  }

  template <Name name>
  static int nonblocking(Parameters... parameters, MPI_Request* request) {
    const auto host = [=] { return call_host(name, parameters..., request); };
    return intercept(describe(parameters...), Form::nonblocking, request, std::cref(host));
  }

  template <Name name>
  static int persistent(Parameters... parameters, MPI_Info info, MPI_Request* request) {
    const auto host = [=] { return call_host(name, parameters..., info, request); };
    return intercept(describe(parameters...), Form::persistent, request, std::cref(host));
  }

  /// The three forms' names are `step` apart. Only the plain blocking form is made quick: it is the one whose latency
  /// programs feel.
  template <Name first, int step, bool is_plain>
  static void add(Wrappers wrappers) {
    constexpr auto second = static_cast<Name>(static_cast<int>(first) + step),
                   third = static_cast<Name>(static_cast<int>(second) + step);
    if constexpr (is_plain)
      wrappers.add(first, quick<first>);
    else
      wrappers.add(first, blocking<first>);
    wrappers.add(second, nonblocking<second>);
    wrappers.add(third, persistent<third>);
  }
};

}  // namespace tutti::mpi
