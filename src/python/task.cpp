#include "python/task.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "tutti/error.hpp"

namespace tutti::python {
namespace {

using Seconds = std::chrono::duration<double>;

/// Only a caller looks for dead peers and timeouts, so a sleeper wakes for that.
constexpr Seconds kNap(0.02);

}  // namespace

void Task::follow(Request request, int ranks) {
  request_ = std::move(request);
  ranks_ = ranks;
  if (order.has_work_at_end()) watch();
}

void Task::watch() {
  if (is_watched_.load(std::memory_order_relaxed) || is_over() || is_handed_over_) return;
  const std::unique_lock hold(turning_, std::try_to_lock);
  if (hold && !is_over() && !is_watched_.exchange(true)) request_.then([this] { finish(); });
}

void Task::finish() {
  if (!request_.has_failed()) order.finish(ranks_);
  announce();
}

void Task::announce() {
  const std::lock_guard hold(sleeping_);
  over_.store(true, std::memory_order_release);
  alarm_.notify_all();
}

void Task::hand_over(std::function<void()> interrupt) {
  is_handed_over_ = true;
  interrupt_ = std::move(interrupt);
}

void Task::end(std::exception_ptr error) {
  error_ = std::move(error);
  {
    const std::lock_guard hold(replacing_);
    interrupt_ = nullptr;
  }
  announce();
}

/// Under `turning_`. A request that is over is let go, so that no finished task keeps a communicator's memory.
template <class Turn>
bool Task::turn(const Turn& until_over) {
  try {
    if (!until_over()) return false;
  } catch (const Error&) {
    error_ = std::current_exception();
  }
  if (!is_over()) finish();
  const std::lock_guard hold(replacing_);
  request_ = {};
  is_settled_.store(true, std::memory_order_release);
  return true;
}

bool Task::settle() {
  if (is_settled_.load(std::memory_order_acquire)) return !error_;
  if (is_handed_over_) {
    std::unique_lock hold(sleeping_);
    alarm_.wait(hold, [&] { return is_over(); });
    return !error_;
  }
  const std::lock_guard hold(turning_);
  turn([&] {
    request_.wait();
    return true;
  });
  return !error_;
}

void Task::wait() {
  if (!settle()) std::rethrow_exception(error_);
}

bool Task::test() {
  if (!is_over()) {
    const std::unique_lock hold(turning_, std::try_to_lock);
    if (!hold || is_handed_over_ || !turn([&] { return request_.test(); })) return false;
  }
  wait();
  return true;
}

bool Task::sleep(double seconds) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    watch();
    const Seconds left = Seconds(seconds) - (std::chrono::steady_clock::now() - start);
    {
      std::unique_lock hold(sleeping_);
      alarm_.wait_for(hold, std::min(left, kNap), [&] { return is_over(); });
    }
    if (test()) return true;
    if (left <= kNap) return false;
  }
}

void Task::abort() {
  const std::lock_guard hold(replacing_);
  interrupt_ ? interrupt_() : request_.abort();
}

}  // namespace tutti::python
