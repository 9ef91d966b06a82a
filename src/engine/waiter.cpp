#include "engine/waiter.hpp"

#include <thread>

namespace tutti {
namespace {

using namespace std::chrono_literals;

constexpr auto kSpin = 30us;
/// A sleep ends about 100 microseconds late, which after this long is lost in the wait.
constexpr auto kYield = 50ms, kYieldWhenCrowded = 10ms;
constexpr auto kNap = 50us;
constexpr auto kFirstNudge = 100us;
/// A reader that keeps the others waiting for this long is left behind.
constexpr auto kSplit = 1ms;
constexpr auto kFirstPatrol = 2ms;
constexpr auto kLongestBetweenPatrols = 100ms;

}  // namespace

bool Waiter::pause_longer() {
  const Manners& manners = engine_.manners();
  if (!std::exchange(timing_, true)) {
    since_ = Clock::now();
    waited_ = {};
    next_nudge_ = kFirstNudge;
    next_patrol_ = kFirstPatrol;
  }
  if (looks_ % 8 == 0 || waited_ > kSpin) {
    if (manners.host_progress && (!manners.crowded || looks_ % 8 == 0)) manners.host_progress();
    waited_ = Clock::now() - since_;
  }
  if (waited_ > (manners.crowded ? kYieldWhenCrowded : kYield) && manners.may_sleep->load(std::memory_order_relaxed))
    std::this_thread::sleep_for(kNap);
  else if (waited_ > kSpin || manners.crowded)
    std::this_thread::yield();
  else
    relax();

  if (waited_ >= next_nudge_) {
    engine_.nudge(waited_ >= kSplit);
    next_nudge_ = waited_ + std::min<Clock::duration>(waited_ / 2, kLongestBetweenPatrols);
  }
  if (waited_ < next_patrol_) return false;
  next_patrol_ = waited_ + std::min<Clock::duration>(waited_, kLongestBetweenPatrols);
  return true;
}

void Waiter::patrol(Operation& operation) {
  const Engine::Guard guard(engine_);
  engine_.review();
  if (operation.is_over()) return;
  engine_.patrol(
      *operation.context, operation.envelope, [&] { return Runner::awaited(operation); },
      std::chrono::duration<double>(waited_).count(), queried_);
  engine_.send_verdicts();
}

void Waiter::patrol(Context& context, Rank peer, const std::function<bool()>& unmet) {
  const Engine::Guard guard(engine_);
  engine_.review();
  if (context.has_failed()) return;
  engine_.patrol(
      context, context.envelope(), [&] { return unmet() ? std::vector{peer} : std::vector<Rank>{}; },
      std::chrono::duration<double>(waited_).count(), queried_);
  engine_.send_verdicts();
}

void Waiter::patrol() {
  const Engine::Guard guard(engine_);
  engine_.review();
}

}  // namespace tutti
