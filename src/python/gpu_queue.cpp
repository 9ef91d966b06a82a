#include "python/gpu_queue.hpp"

#include "schedule/hash.hpp"

namespace tutti::python {
namespace {

Communicator twin_of(Communicator::State& parent) {
  // No count of creations is zero.
  return Communicator(std::make_unique<Communicator::State>(parent.family, mix(parent.id, 0), parent.group));
}

}  // namespace

GpuQueue::GpuQueue(Communicator& parent)
    : communicator_(twin_of(parent.state())),
      state_(communicator_.state()),
      repertoire_(state_.group->layout(), parent.rank(), state_.family->runtime.model(),
                  state_.family->runtime.settings().preferences),
      host_pool_(state_.family->runtime.settings().gpu_pool_bytes / 2),
      fabric_(communicator_, {state_.group->members().processes.begin(), state_.group->members().processes.end()}),
      station_(state_.family->runtime, fabric_, {.ordering = cuda::Ordering::none}),
      thread_(&GpuQueue::serve, this) {}

GpuQueue::~GpuQueue() {
  {
    const std::lock_guard hold(lock_);
    is_closing_ = true;
  }
  news_.notify_one();
  thread_.join();
}

GpuQueue::Entry GpuQueue::make_entry(Task& task, int ordinal) {
  auto found = gpus_.find(ordinal);
  if (found == gpus_.end()) found = gpus_.try_emplace(ordinal, cuda::open_device(ordinal)).first;
  Gpu& gpu = found->second;
  gpu.lane.device().refuse_if_reset();
  const std::lock_guard hold(lock_);
  if (gpu.spare_events.empty()) gpu.spare_events.push_back(gpu.lane.device().make_event());
  Entry entry = {&task, nullptr, &gpu, std::move(gpu.spare_events.back())};
  gpu.spare_events.pop_back();
  return entry;
}

void GpuQueue::start(Communicator& parent, Task& task) {
  Order& order = task.order;
  // Bad arguments throw here, while nothing has been sent.
  const Description call = order.describe();
  Binding checked;
  checked.bind_sizes(call, Form::blocking, communicator_.rank(), communicator_.size());
  state_.compress(checked, call);

  Entry entry = make_entry(task, *order.gpu);
  entry.gpu->lane.device().record(entry.ready.get(), order.stream);
  entry.roll_call = std::make_shared<Request>(parent.state().start({.collective = Collective::barrier}, Form::on_gpu));
  task.hand_over([roll_call = entry.roll_call, team = state_.team] {
    roll_call->abort();
    team->abort();
  });
  const std::lock_guard hold(lock_);
  entries_.push_back(std::move(entry));
  news_.notify_one();
}

void GpuQueue::serve() {
  for (;;) {
    std::unique_lock hold(lock_);
    news_.wait(hold, [&] { return is_closing_ || !entries_.empty(); });
    if (entries_.empty()) return;
    Entry entry = std::move(entries_.front());
    entries_.pop_front();
    hold.unlock();
    std::exception_ptr error;
    try {
      in_words([&] { run(entry); });
    } catch (...) {
      error = std::current_exception();
      state_.team->abort();  // Or the peers would take this rank's next call for this one.
      entry.gpu->lane.drain();
    }
    hold.lock();
    entry.gpu->spare_events.push_back(std::move(entry.ready));
    hold.unlock();
    entry.task->end(error);
  }
}

void GpuQueue::bring_to_host(const Entry& entry) {
  cuda::Lane& lane = entry.gpu->lane;
  entry.task->order.leave_gpu(communicator_.rank(), lane, host_pool_);
  lane.synchronize();
  entry.task->order.stage(communicator_.rank(), communicator_.size());
}

void GpuQueue::run(const Entry& entry) {
  Order& order = entry.task->order;
  Binding& binding = state_.binding;
  entry.roll_call->wait();
  // Here and not on the device, where neither a timeout nor an abort could end the wait.
  cuda::await(state_.family->runtime, *state_.team, "the work before a collective on its stream",
              [&] { return entry.gpu->lane.device().has_passed(entry.ready.get()); });
  const bool suits = order.suits_gpu(communicator_.rank());
  if (!suits) bring_to_host(entry);
  state_.bind(binding, order.describe(), Form::blocking);
  const Signature& signature = binding.call.signature;
  // The length of a block that its sender may narrow is not known to its receiver, as the fabric needs it to be.
  const cuda::Residence residence = {suits && (signature.wire == Encoding::exact || reduces(signature.collective)),
                                     order.gpu,
                                     [&](cuda::Lane& lane) { order.finish_on_gpu(communicator_.size(), lane); }};
  if (cuda::Station::may_run(signature) &&
      station_.run({*state_.team, *state_.group, repertoire_}, binding.call, binding.buffers, residence))
    return;
  if (suits) {
    bring_to_host(entry);
    state_.bind(binding, order.describe(), Form::blocking);
  }
  state_.team->run(binding.call, binding.buffers);
  order.finish(communicator_.size());
  order.return_to_gpu(entry.gpu->lane);
}

}  // namespace tutti::python
