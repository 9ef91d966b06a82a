#include "tutti/communicator.hpp"

#include <algorithm>
#include <tuple>

#include "api/state.hpp"
#include "communicator/census.hpp"
#include "schedule/hash.hpp"

namespace tutti {
Family::Family(std::shared_ptr<Fabric> network, const SettingValues& values)
    : fabric(std::move(network)), runtime(*fabric, agreed_settings(*fabric, values), {.concurrent = true}) {}

Family::~Family() = default;

Request Family::new_request(const std::shared_ptr<Family>& family) {
  Request request;
  if (const std::lock_guard hold(family->spare_lock); !family->spare_requests.empty()) {
    request.state_.reset(family->spare_requests.back().release());
    family->spare_requests.pop_back();
  }
  if (!request.state_) request.state_.reset(new Request::State);
  request.state_->family = family;
  return request;
}

void Request::Retire::operator()(State* state) const {
  constexpr std::size_t kMostSpare = 16;
  const std::shared_ptr<Family> family = std::move(state->family);
  std::unique_ptr<State> spare(state);
  if (!state->pending.is_over()) state->pending.wait();
  state->pending.clear();
  state->message.reset();
  const std::lock_guard hold(family->spare_lock);
  if (family->spare_requests.size() < kMostSpare) family->spare_requests.push_back(std::move(spare));
}

Request::Request() = default;
Request::Request(Request&&) noexcept = default;
Request& Request::operator=(Request&&) noexcept = default;
Request::~Request() = default;

void Request::wait() {
  if (!state_) return;
  state_->pending.wait();
  try {
    state_->pending.check();
  } catch (const Failure& failure) {
    throw state_->message ? state_->message->explain(failure.dispute) : explain(failure.dispute);
  }
}

bool Request::test() {
  if (state_ && !state_->pending.test()) return false;
  wait();
  return true;
}

void Request::then(std::function<void()> callback) {
  if (state_ && state_->pending.then(callback)) return;
  if (state_) state_->pending.wait();  // For earlier callbacks, at most.
  callback();
}

bool Request::has_failed() const { return state_ && state_->pending.has_failed(); }

void Request::start() {
  if (!state_ || state_->binding.call.signature.form != Form::persistent || !state_->pending.is_over())
    throw Error(Error::Kind::argument, "Request::start needs a persistent collective that is not running");
  in_words([&] { state_->pending.start(); });
}

void Request::abort() {
  if (state_ && !state_->pending.is_over()) state_->pending.abort();
}

Communicator::Communicator(std::shared_ptr<Fabric> fabric, const SettingValues& settings) {
  const auto family = std::make_shared<Family>(std::move(fabric), settings);
  state_ = std::make_unique<State>(family, mix(0, 1), family->runtime.world());
}

Communicator::Communicator(std::unique_ptr<State> state) : state_(std::move(state)) {}
Communicator::Communicator(Communicator&&) noexcept = default;
Communicator& Communicator::operator=(Communicator&&) noexcept = default;
Communicator::~Communicator() = default;

Rank Communicator::rank() const { return state_->team->rank(); }
int Communicator::size() const { return state_->team->size(); }

void Communicator::submit(const Description& call) {
  Binding& binding = state_->binding;
  state_->bind(binding, call, Form::blocking);
  in_words([&] { state_->team->run(binding.call, binding.buffers); });
}

Request Communicator::State::start(const Description& call, Form form) const {
  Request request = Family::new_request(family);
  Request::State& state = *request.state_;
  bind(state.binding, call, form);
  in_words([&] {
    team->prepare(state.pending, state.binding.call, state.binding.buffers);
    if (form != Form::persistent) state.pending.start();
  });
  return request;
}

Request Communicator::prepare(const Description& call, bool persistent) {
  return state_->start(call, persistent ? Form::persistent : Form::nonblocking);
}

void Communicator::abort() { state_->team->abort(); }

double Communicator::timeout() const { return state_->family->runtime.engine().timeout(); }

void Communicator::set_timeout(double seconds) {
  if (!(seconds >= 0))
    throw Error(Error::Kind::argument, "a timeout must be a positive number of seconds, or 0 for none");
  state_->family->runtime.engine().set_timeout(seconds);
}

Communicator Communicator::split(int colour, int key) {
  struct Wish {
    int colour, key;
    Rank rank;
  };
  const Wish own = {colour, key, rank()};
  std::vector<Wish> wishes(size());
  allgather(std::span(&own, 1), wishes);
  std::erase_if(wishes, [&](const Wish& wish) { return wish.colour != colour; });
  std::ranges::stable_sort(wishes, [](const Wish& a, const Wish& b) { return a.key < b.key; });
  std::vector<Process> processes(wishes.size());
  std::transform(wishes.begin(), wishes.end(), processes.begin(),
                 [&](const Wish& wish) { return state_->group->members().processes[wish.rank]; });
  const std::uint64_t id = mix(mix(state_->id, ++state_->creations), processes.front());
  return Communicator(std::make_unique<State>(state_->family, id, state_->family->runtime.group(std::move(processes))));
}

Communicator Communicator::duplicate() {
  return Communicator(std::make_unique<State>(state_->family, mix(state_->id, ++state_->creations), state_->group));
}

Communicator Communicator::with_plans(const std::vector<std::string>& files) {
  Plans plans(files, rank(), size(), [&](std::span<char> data) { broadcast(std::as_writable_bytes(data), 0); });
  return Communicator(std::make_unique<State>(state_->family, mix(state_->id, ++state_->creations),
                                              std::make_shared<Group>(*state_->group, std::move(plans))));
}

}  // namespace tutti
