// The MPI_Wait and MPI_Test families, on any mixture of Tutti's requests and the host's. The host sees whole arrays,
// and takes Tutti's for inactive ones.
#include <algorithm>

#include "engine/waiter.hpp"
#include "mpi/host.hpp"
#include "mpi/request.hpp"

namespace tutti::mpi {
namespace {

using Handles = std::span<MPI_Request>;

/// Null unless it is Tutti's.
Request* own(MPI_Request handle) { return Request::find(handle); }

Request* active(MPI_Request handle) {
  Request* request = own(handle);
  return request != nullptr && request->active ? request : nullptr;
}

bool is_hosts_alone(int count, const MPI_Request* handles) {
  return held_requests.load(std::memory_order_relaxed) == 0 || count <= 0 || handles == nullptr;
}

Engine& engine() { return job->runtime->engine(); }

[[gnu::hot]] void make_empty(const Request& request, MPI_Status* status) {
  int done = 0;
  MPI_Request inactive = request.handle;
  if (status != MPI_STATUS_IGNORE) call_host(Name::Test, &inactive, &done, status);
}

MPI_Status* status_at(MPI_Status* statuses, int index) {
  return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
}

/// Gives the engine a turn, and says whether any of Tutti's requests here is active.
bool advance(Handles handles) {
  bool any = false;
  for (const MPI_Request handle : handles)
    if (Request* request = active(handle)) {
      any = true;
      if (!request->pending.is_over()) return request->pending.test(), true;
    }
  if (!any && engine().is_busy()) engine().turn(true);
  return any;
}

/// The `completes` versions are MPI_Test*; the others are MPI_Request_get_status*, which leave the requests as they
/// are.
template <bool completes>
struct Tests {
  static int one(MPI_Request* handle, int* done, MPI_Status* status) {
    Request* request = is_hosts_alone(1, handle) || !advance({handle, 1}) ? nullptr : active(*handle);
    if (request == nullptr)
      return completes ? call_host(Name::Test, handle, done, status)
                       : call_host(Name::Request_get_status, *handle, done, status);
    *done = request->pending.is_over() ? 1 : 0;
    return *done != 0 ? end(*request, *handle, status) : MPI_SUCCESS;
  }

  static int all(int count, MPI_Request* handles, int* done, MPI_Status* statuses) {
    const auto host = [&] {
      return call_host(completes ? Name::Testall : Name::Request_get_status_all, count, handles, done, statuses);
    };
    if (is_hosts_alone(count, handles) || !advance({handles, handles + count})) return host();
    *done = std::none_of(handles, handles + count, [](MPI_Request handle) {
      const Request* request = active(handle);
      return request != nullptr && !request->pending.is_over();
    });
    if (*done == 0) return MPI_SUCCESS;
    int result = host();
    for (int i = 0; i < count && *done != 0; ++i)
      if (Request* request = active(handles[i]))
        result = merge(result, end(*request, handles[i], status_at(statuses, i)), statuses, count, i);
    return result;
  }

  static int any(int count, MPI_Request* handles, int* index, int* done, MPI_Status* status) {
    const bool some_active = !is_hosts_alone(count, handles) && advance({handles, handles + count});
    for (int i = 0; some_active && i < count; ++i)
      if (Request* request = active(handles[i]); request != nullptr && request->pending.is_over()) {
        *index = i;
        *done = 1;
        return end(*request, handles[i], status);
      }
    const int result =
        call_host(completes ? Name::Testany : Name::Request_get_status_any, count, handles, index, done, status);
    if (some_active && *index == MPI_UNDEFINED) *done = 0;
    return result;
  }

  static int some(int count, MPI_Request* handles, int* ended, int* indices, MPI_Status* statuses) {
    const bool some_active = !is_hosts_alone(count, handles) && advance({handles, handles + count});
    int result =
        call_host(completes ? Name::Testsome : Name::Request_get_status_some, count, handles, ended, indices, statuses);
    if (some_active && *ended == MPI_UNDEFINED) *ended = 0;
    for (int i = 0; some_active && i < count; ++i)
      if (Request* request = active(handles[i]); request != nullptr && request->pending.is_over()) {
        const int at = (*ended)++;
        indices[at] = i;
        result = merge(result, end(*request, handles[i], status_at(statuses, at)), statuses, *ended, at);
      }
    return result;
  }

  static int end(Request& request, MPI_Request& handle, MPI_Status* status) {
    make_empty(request, status);
    if (completes) return request.finish(handle);
    return request.deliver();
  }

  /// Once any request has failed, every status must hold its own error.
  static int merge(int so_far, int own_error, MPI_Status* statuses, int count, int index) {
    if (so_far == MPI_SUCCESS && own_error == MPI_SUCCESS) return MPI_SUCCESS;
    if (statuses == MPI_STATUSES_IGNORE) return MPI_ERR_IN_STATUS;
    for (int i = 0; so_far == MPI_SUCCESS && i < count; ++i) statuses[i].MPI_ERROR = MPI_SUCCESS;
    statuses[index].MPI_ERROR = own_error;
    return MPI_ERR_IN_STATUS;
  }
};

int get_status(MPI_Request handle, int* done, MPI_Status* status) { return Tests<false>::one(&handle, done, status); }

/// Tests until `done`, for as long as Tutti has anything to do with the wait. Then the host may block.
template <class Test, class Host>
int wait_by_testing(int count, MPI_Request* handles, const Test& test, const Host& host) {
  if (is_hosts_alone(count, handles)) return host();
  for (Waiter waiter(engine()); engine().is_busy() || std::any_of(handles, handles + count, active);) {
    int done = 0;
    if (const int result = test(done); done != 0 || result != MPI_SUCCESS) return result;
    if (waiter.turn()) engine().patrol();
  }
  return host();
}

void wait_for(Request& request) {
  if (!job->report) return request.pending.wait();
  const auto start = Report::Clock::now();
  request.pending.wait();
  job->report->add_wait(request.kind, request.form, Report::Clock::now() - start);
}

[[gnu::hot]] int wait(MPI_Request* handle, MPI_Status* status) {
  if (Request* request = is_hosts_alone(1, handle) ? nullptr : active(*handle)) {
    wait_for(*request);
    return Tests<true>::end(*request, *handle, status);
  }
  return wait_by_testing(
      1, handle, [&](int& done) { return call_host(Name::Test, handle, &done, status); },
      [&] { return call_host(Name::Wait, handle, status); });
}

int wait_all(int count, MPI_Request* handles, MPI_Status* statuses) {
  for (int i = 0; !is_hosts_alone(count, handles) && i < count; ++i)
    if (Request* request = active(handles[i])) wait_for(*request);
  return wait_by_testing(
      count, handles, [&](int& done) { return Tests<true>::all(count, handles, &done, statuses); },
      [&] { return call_host(Name::Waitall, count, handles, statuses); });
}

int wait_any(int count, MPI_Request* handles, int* index, MPI_Status* status) {
  return wait_by_testing(
      count, handles, [&](int& done) { return Tests<true>::any(count, handles, index, &done, status); },
      [&] { return call_host(Name::Waitany, count, handles, index, status); });
}

int wait_some(int count, MPI_Request* handles, int* ended, int* indices, MPI_Status* statuses) {
  const auto test = [&](int& done) {
    const int result = Tests<true>::some(count, handles, ended, indices, statuses);
    done = *ended;
    return result;
  };
  return wait_by_testing(count, handles, test,
                         [&] { return call_host(Name::Waitsome, count, handles, ended, indices, statuses); });
}

int free_request(MPI_Request* handle) {
  Request* request = is_hosts_alone(1, handle) ? nullptr : own(*handle);
  if (request == nullptr) return call_host(Name::Request_free, handle);
  if (request->active)
    return raise(request->error_comm(), MPI_ERR_REQUEST,
                 "MPI_Request_free: the request is a collective that is still active");
  request->give_back();
  *handle = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

int start(MPI_Request* handle) {
  Request* request = is_hosts_alone(1, handle) ? nullptr : own(*handle);
  if (request == nullptr) return call_host(Name::Start, handle);
  try {
    if (request->active) refuse(MPI_ERR_REQUEST, "MPI_Start was given a request that is still active");
    const auto begun = job->report ? Report::Clock::now() : Report::Clock::time_point();
    request->start();
    if (job->report)
      job->report->add(request->kind, request->form, Route::tutti, request->bytes, Report::Clock::now() - begun);
    return MPI_SUCCESS;
  } catch (...) {
    return raise_current(request->error_comm(), request->kind, request->form);
  }
}

int start_all(int count, MPI_Request* handles) {
  if (is_hosts_alone(count, handles) || std::none_of(handles, handles + count, own))
    return call_host(Name::Startall, count, handles);
  for (int i = 0; i < count; ++i)
    if (const int result = start(&handles[i]); result != MPI_SUCCESS) return result;
  return MPI_SUCCESS;
}

}  // namespace

void wrap_requests(Wrappers wrappers) {
  using enum Name;
  wrappers.add(Wait, wait);
  wrappers.add(Waitall, wait_all);
  wrappers.add(Waitany, wait_any);
  wrappers.add(Waitsome, wait_some);
  wrappers.add(Test, Tests<true>::one);
  wrappers.add(Testall, Tests<true>::all);
  wrappers.add(Testany, Tests<true>::any);
  wrappers.add(Testsome, Tests<true>::some);
  wrappers.add(Request_get_status, get_status);
  wrappers.add(Request_get_status_all, Tests<false>::all);
  wrappers.add(Request_get_status_any, Tests<false>::any);
  wrappers.add(Request_get_status_some, Tests<false>::some);
  wrappers.add(Request_free, free_request);
  wrappers.add(Start, start);
  wrappers.add(Startall, start_all);
}

}  // namespace tutti::mpi
