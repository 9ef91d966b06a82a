#include "engine/helper.hpp"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "engine/waiter.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;

/// Woken at once, a helper on its caller's core would take the core before the call had returned.
constexpr auto kHeadStart = 15us;
constexpr auto kHelperSpin = 40us;
constexpr auto kShortestNap = 50us, kLongestNap = 2000us;
constexpr auto kDoze = 1ms;
/// Each look takes its rank's core for some tens of microseconds.
constexpr auto kIdle = 10ms;
constexpr auto kAwakeAfterCalls = 100ms;

}  // namespace

Helper::Helper(Engine& engine, HelperStyle style)
    : engine_(engine), style_(style), alarm_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
  if (alarm_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make a timer for the helper thread");
  // The thread inherits the mask, so the program's signals never go to it.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::shared_ptr<void> restore(nullptr, [&](void*) { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  try {
    thread_ = std::thread([this] { serve(); });
  } catch (...) {
    close(alarm_);
    throw;
  }
}

Helper::~Helper() {
  stopping_ = true;
  rouse();
  thread_.join();
  close(alarm_);
}

void Helper::set_alarm(Clock::duration delay) const {
  const itimerspec when = {{}, {0, std::chrono::nanoseconds(delay).count()}};
  timerfd_settime(alarm_, 0, &when, nullptr);
}

Helper::Clock::duration Helper::shortest_nap() const { return std::min(kShortestNap * style_.sharers, kLongestNap); }

void Helper::rouse() {
  state_ = State::working;
  set_alarm(kHeadStart);
}

void Helper::rest(State state, Clock::duration time) {
  // The alarm is set before the state, so that whoever sees the state and rouses this thread has the last word.
  set_alarm(time);
  state_ = state;
  if (state == State::asleep) {
    // A caller starts its operation under this lock and then looks at the state, so one of the two sees the other.
    const Engine::Guard guard(engine_);
    if (engine_.is_busy()) state_ = State::working;
  }
  std::uint64_t expirations = 0;
  if (state_ != State::working && !stopping_) static_cast<void>(read(alarm_, &expirations, sizeof expirations) < 0);
  state_.store(State::working, std::memory_order_relaxed);
}

void Helper::work() {
  Watch watch;
  while (engine_.is_busy() && !engine_.is_attended() && !stopping_.load(std::memory_order_relaxed)) {
    if (engine_.turn(style_.network)) continue;
    watch.sees(engine_.moves());
    const Clock::duration idle = watch.look();
    watch.nudge_if_due(engine_);
    if (!style_.spins && style_.wire_pace > shortest_nap() && engine_.is_bound_by_the_wire())
      rest(State::dozing,
           std::min<Clock::duration>(std::max<Clock::duration>(idle / 8, style_.wire_pace), kLongestNap));
    else if (style_.spins ? idle < kAwakeAfterCalls : idle * style_.sharers < kHelperSpin)
      style_.spins || engine_.manners().crowded ? std::this_thread::yield() : relax();
    else
      rest(State::dozing, std::clamp<Clock::duration>(idle / 8, shortest_nap(), kLongestNap));
  }
}

void Helper::serve() {
  pthread_setname_np(pthread_self(), "tutti-helper");
  prctl(PR_SET_TIMERSLACK, 1);
  if (style_.cpus) bind_thread(*style_.cpus);
  for (Clock::time_point last_call, last_need; !stopping_;) {
    work();
    const Clock::time_point now = Clock::now();
    if (called_.load(std::memory_order_relaxed) || engine_.is_busy()) {
      called_.store(false, std::memory_order_relaxed);
      last_call = now;
    }
    if (needed_.exchange(false, std::memory_order_relaxed)) last_need = now;
    if (now - last_call > kAwakeAfterCalls)
      rest(State::asleep, {});
    else if (style_.spins)
      std::this_thread::yield();
    else if (now - last_need > kAwakeAfterCalls)
      rest(State::idling, kIdle);
    else
      rest(State::dozing,
           style_.attentive && !engine_.is_attended() ? std::min<Clock::duration>(2 * shortest_nap(), kDoze) : kDoze);
  }
}

}  // namespace tutti
