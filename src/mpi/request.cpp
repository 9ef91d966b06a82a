#include "mpi/request.hpp"

#include "mpi/host.hpp"

namespace tutti::mpi {
namespace {

struct Stock {
  SpinLock lock;
  std::vector<Request*> all, idle;
};
Immortal<Stock> stock;
Immortal<HandleMap<MPI_Request, Request>> requests;
/// Whether the table has had no room for some handle. Until then, a handle that is not in it is the host's.
std::atomic<bool> crowded_out = false;

void count_held(int change) {
  held_requests.store(held_requests.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
}

}  // namespace

[[gnu::hot]] Request::Taken Request::take(Comm& comm) {
  if (comm.spare != nullptr) return count_held(1), Taken(std::exchange(comm.spare, nullptr));
  Request& request = take_from_stock();
  request.comm = comm.shared_from_this();
  return Taken(&request);
}

[[gnu::hot]] MPI_Request Request::launch(Taken request, const Call& call, const Buffers& buffers) {
  request->kind = call.signature.collective;
  request->form = call.signature.form;
  request->comm->team->prepare(request->pending, call, buffers);
  if (request->form == Form::nonblocking) request->start();
  return request.release()->handle;
}

Request& Request::take_from_stock() {
  {
    const std::lock_guard hold(stock->lock);
    count_held(1);
    if (!stock->idle.empty()) {
      Request& request = *stock->idle.back();
      stock->idle.pop_back();
      return request;
    }
  }
  const auto fresh = std::make_shared<Request>();
  const int status = PMPI_Recv_init(nullptr, 0, MPI_BYTE, 0, 1, job->self, &fresh->handle);
  const std::lock_guard hold(stock->lock);
  if (status != MPI_SUCCESS) {
    count_held(-1);
    throw Problem{status, "the host MPI has no more requests"};
  }
  stock->all.push_back(requests->insert(fresh->handle, fresh));
  if (requests->find_quickly(fresh->handle) == nullptr) crowded_out = true;
  return *fresh;
}

[[gnu::hot]] Request* Request::find(MPI_Request handle) {
  return crowded_out.load(std::memory_order_relaxed) ? requests->find(handle) : requests->find_quickly(handle);
}

[[gnu::hot]] void Request::give_back() {
  active = false;
  staging.reset();
  types.clear();
  const bool succeeded = std::exchange(outcome, std::nullopt) == MPI_SUCCESS && form != Form::persistent;
  if (!succeeded || job->threaded || comm->spare != nullptr || comm->handle == MPI_COMM_NULL) return return_to_stock();
  count_held(-1);
  comm->spare = this;
}

void Request::drop_spare(Comm& comm) {
  if (comm.spare != nullptr) take(comm).release()->return_to_stock();
}

void Request::return_to_stock() {
  pending.clear();
  comm.reset();
  const std::lock_guard hold(stock->lock);
  count_held(-1);
  stock->idle.push_back(this);
}

[[gnu::hot]] void Request::start() {
  try {
    if (staging) staging->load();
  } catch (...) {
    pending.abort();  // Or the peers would wait for this start.
    throw;
  }
  pending.start();
  active = true;
  outcome.reset();
}

[[gnu::hot]] int Request::deliver() {
  if (outcome) return *outcome;
  try {
    pending.check();
    if (staging) staging->unload();
    return *(outcome = MPI_SUCCESS);
  } catch (...) {
    return *(outcome = raise_current(error_comm(), kind, form));
  }
}

[[gnu::hot]] int Request::finish(MPI_Request& programs_handle) {
  const int result = deliver();
  active = false;
  if (form == Form::persistent) return result;
  programs_handle = MPI_REQUEST_NULL;
  give_back();
  return result;
}

void drop_requests() {
  for (Request* request : stock->all) {
    if (request->active) request->pending.wait();
    if (const std::shared_ptr<Comm> comm = request->comm) {
      if (comm->spare != request) request->give_back();
      Request::drop_spare(*comm);
    }
    call_host(Name::Request_free, &request->handle);
  }
  stock->all.clear();
  stock->idle.clear();
  requests->clear();
}

}  // namespace tutti::mpi
