// Decides who runs a collective. That may depend only on what MPI makes equal on all ranks, or on what they agreed in
// MPI_Init.
#pragma once

#include <functional>

#include "mpi/host.hpp"
#include "mpi/request.hpp"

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
  /// Null unless the collective may skip `intercept` there.
  [[gnu::always_inline]] static Comm* find_direct(MPI_Comm handle) {
    Comm* comm = comms->find_quickly(handle);
    return comm != nullptr && (comm->direct >> static_cast<int>(A::kind) & 1) != 0 ? comm : nullptr;
  }

  template <Name name>
  [[gnu::noinline]] static int blocking(Parameters... parameters) {
    const auto host = [=] { return call_host(name, parameters...); };
    return intercept(describe(parameters...), Form::blocking, nullptr, std::cref(host));
  }

  /// The same, but the usual case makes no call on its way.
  template <Name name>
  static int quick(Parameters... parameters) {
    const A arguments = describe(parameters...);
    if (Comm* comm = find_direct(arguments.comm)) [[likely]] {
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
  [[gnu::noinline]] static int nonblocking(Parameters... parameters, MPI_Request* request) {
    const auto host = [=] { return call_host(name, parameters..., request); };
    return intercept(describe(parameters...), Form::nonblocking, request, std::cref(host));
  }

  /// The same, but straight into the communicator's spare request. Not for the v forms that move data, where a quick
  /// translation lets through blocks whose datatypes must be kept.
  template <Name name>
  [[gnu::hot]] static int quick_start(Parameters... parameters, MPI_Request* request) {
    const A arguments = describe(parameters...);
    Comm* comm = find_direct(arguments.comm);
    if (comm != nullptr && comm->spare != nullptr && request != nullptr) [[likely]] {
      try {
        const Team& team = *comm->team;
        Call call;
        Buffers buffers;
        if (!translate<true>(arguments, Form::nonblocking, team.rank(), team.size(), comm->spare->tables, call, buffers)
                 .any()) [[likely]] {
          *request = Request::launch(Request::take(*comm), call, buffers);
          return MPI_SUCCESS;
        }
      } catch (...) {
        return raise_current(arguments.comm, A::kind, Form::nonblocking);
      }
    }
    return nonblocking<name>(parameters..., request);
  }

  template <Name name>
  static int persistent(Parameters... parameters, MPI_Info info, MPI_Request* request) {
    const auto host = [=] { return call_host(name, parameters..., info, request); };
    return intercept(describe(parameters...), Form::persistent, request, std::cref(host));
  }

  /// The three forms' names are `step` apart. Only the forms whose latency programs feel are made quick.
  template <Name first, int step, bool is_plain>
  static void add(Wrappers wrappers) {
    constexpr auto second = static_cast<Name>(static_cast<int>(first) + step),
                   third = static_cast<Name>(static_cast<int>(second) + step);
    if constexpr (is_plain)
      wrappers.add(first, quick<first>);
    else
      wrappers.add(first, blocking<first>);
    if constexpr (is_plain && !has_private_lengths(A::kind) && A::kind != Collective::allgatherv)
      wrappers.add(second, quick_start<second>);
    else
      wrappers.add(second, nonblocking<second>);
    wrappers.add(third, persistent<third>);
  }
};

}  // namespace tutti::mpi
