// tutti._core: takes arrays from Python, lets go of its lock, and calls an Endpoint. python/tutti has the public face.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "python/borrow.hpp"
#include "python/endpoint.hpp"
#include "tutti/error.hpp"
#include "tutti/ucx.hpp"

namespace tutti::python {
namespace {

namespace nb = nanobind;
using Unlocked = nb::gil_scoped_release;
using MaybeCounts = std::optional<std::vector<std::size_t>>;

enum class Manner : std::uint8_t { block, start_and_wait, start };

/// What Python holds of a task. As a value it needs none of the tables with which nanobind keeps a shared pointer.
struct Handle {
  std::shared_ptr<Task> task;
  nb::object endpoint;  ///< Until the task is over: an endpoint that is dropped aborts its tasks.
};
using HeldEndpoint = nb::pointer_and_handle<Endpoint>;

/// Runs `turn` unlocked. Once that finds the task over and well, its arrays are no longer needed.
template <class Turn>
bool await(Task& task, const Turn& turn) {
  const bool over = (Unlocked(), turn());
  // Taken out first: dropping an array may let another waiter run.
  if (over) std::exchange(task.owners, {}).clear();
  return over;
}

/// Returns the task, unless it is to be waited for.
template <class Start>
std::optional<Handle> launch(HeldEndpoint endpoint, const std::shared_ptr<Task>& task, bool wait, const Start& start) {
  await(*task, [&] {
    start();
    if (wait) task->wait();
    return wait;
  });
  return wait ? std::nullopt : std::optional(Handle{task, nb::borrow(endpoint.h)});
}

std::optional<Handle> call(HeldEndpoint endpoint, Manner manner, nb::handle stream_of, std::string_view collective,
                           nb::handle in, nb::handle out, Rank root, std::string_view op,
                           std::optional<std::string_view> format, std::shared_ptr<ErrorFeedback> feedback,
                           MaybeCounts in_counts, MaybeCounts out_counts) {
  const auto task = std::make_shared<Task>();
  task->owners.reserve(2);
  Order& order = task->order;
  order.set_collective(collective);
  order.set_op(op);
  if (format) order.set_format(*format);
  order.root = root;
  order.feedback = std::move(feedback);
  order.in_place = in.is(nb::ellipsis());
  if (!order.in_place) borrow_side(*task, Role::input, in);
  borrow_side(*task, Role::output, out);
  if (order.gpu && !stream_of.is_none())
    order.stream = reinterpret_cast<cuda::Stream>(nb::cast<std::uintptr_t>(stream_of(*order.gpu)));
  if (in_counts) order.in.counts = std::move(*in_counts);
  if (out_counts) order.out.counts = std::move(*out_counts);
  if (manner != Manner::block)
    return launch(endpoint, task, manner == Manner::start_and_wait, [&] { endpoint.p->start(task); });
  await(*task, [&] { return endpoint.p->run(task), true; });
  return std::nullopt;
}

std::shared_ptr<Task> message_task(Task::Kind kind, nb::handle data) {
  auto task = std::make_shared<Task>();
  task->kind = kind;
  borrow_array(*task, kind == Task::Kind::send ? Role::input : Role::output, data);
  return task;
}

template <Task::Kind kind>
std::optional<Handle> message(HeldEndpoint endpoint, bool wait, nb::handle data, Rank peer, int tag) {
  const auto task = message_task(kind, data);
  return launch(endpoint, task, wait, [&] { endpoint.p->start_message(task, peer, tag); });
}

Rank receive_from_any(HeldEndpoint endpoint, nb::handle data, int tag) {
  const auto task = message_task(Task::Kind::receive, data);
  Rank sender = 0;
  launch(endpoint, task, true, [&] { sender = endpoint.p->start_receive_from_any(task, tag); });
  return sender;
}

std::vector<Handle> running(HeldEndpoint endpoint) {
  std::vector<std::shared_ptr<Task>> tasks = (Unlocked(), endpoint.p->running());
  std::vector<Handle> handles;
  handles.reserve(tasks.size());
  for (std::shared_ptr<Task>& task : tasks) handles.push_back({std::move(task), nb::borrow(endpoint.h)});
  return handles;
}

template <class Turn>
bool await(Handle& handle, const Turn& turn) {
  const bool over = await(*handle.task, turn);
  if (over) std::exchange(handle.endpoint, {}).reset();
  return over;
}

bool wait_for(Handle& handle, std::optional<double> timeout) {
  Task& task = *handle.task;
  return await(handle, [&] { return timeout ? task.sleep(*timeout) : (task.wait(), true); });
}

bool test(Handle& handle) {
  return await(handle, [&] { return handle.task->test(); });
}

std::unique_ptr<Endpoint> connect(Rank rank, int size, const nb::callable& allgather, const SettingValues& settings) {
  const auto exchange = [&](const std::string& own) {
    const nb::gil_scoped_acquire locked;
    std::vector<std::string> parts;
    for (const nb::handle part : allgather(nb::bytes(own.data(), own.size()))) {
      const nb::bytes bytes(part);
      parts.emplace_back(bytes.c_str(), bytes.size());
    }
    return parts;
  };
  const Unlocked unlocked;
  return std::make_unique<Endpoint>(from_allgather(rank, size, exchange, settings));
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    constexpr const char* kClasses[] = {"ArgumentError", "DisagreementError", "PeerError", "Error"};
    const nb::object type = nb::module_::import_("tutti._errors").attr(kClasses[static_cast<int>(error.kind())]);
    PyErr_SetString(type.ptr(), error.what());
  }
}

void define(nb::module_& module) {
  const nb::call_guard<Unlocked> unlocked;
  const auto required = nb::arg();
  const auto optional = nb::arg().none();
  // PyTorch keeps its process groups past the end of the interpreter.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = TUTTI_VERSION;
  module.def("connect", connect);

  nb::enum_<Manner>(module, "Manner")
      .value("block", Manner::block)
      .value("start_and_wait", Manner::start_and_wait)
      .value("start", Manner::start);
  nb::class_<ErrorFeedback>(module, "ErrorFeedback",
                            "What compression has left out of one recurring sum, to be added to the next.")
      .def(nb::init());
  nb::class_<Handle>(module, "Request", "A collective or a message that goes on in the background.", nb::pooled())
      .def("wait", wait_for, nb::arg("timeout") = nb::none())
      .def("test", test);
  nb::class_<Endpoint>(module, "Endpoint", nb::is_weak_referenceable())
      .def_prop_ro("rank", &Endpoint::rank)
      .def_prop_ro("size", &Endpoint::size)
      .def("call", call, required, optional, required, optional, optional, required, required, optional, optional,
           optional, optional)
      .def("send", message<Task::Kind::send>)
      .def("receive", message<Task::Kind::receive>)
      .def("receive_from_any", receive_from_any)
      .def("running", running)
      .def("split", &Endpoint::split, unlocked)
      .def("duplicate", &Endpoint::duplicate, unlocked)
      .def("set_timeout", &Endpoint::set_timeout, unlocked)
      .def("abort", &Endpoint::abort, unlocked)
      .def("close", &Endpoint::close, unlocked);
}

}  // namespace
}  // namespace tutti::python

NB_MODULE(_core, module) { tutti::python::define(module); }
