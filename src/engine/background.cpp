// Operations that outlast the call that starts them.
#include <thread>

#include "engine/engine.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;

constexpr auto kAtOnce = 10us;
/// A test that keeps finding work returns after this many turns.
constexpr int kTurnsPerTest = 16;

}  // namespace

[[gnu::hot]] void Engine::launch(Operation& operation) {
  if (helper_.load(std::memory_order_acquire) == nullptr) [[unlikely]] {
    const std::lock_guard hold(lock_);
    if (!manners_.concurrent) manners_.concurrent = true;  // If it was not, this is the only thread.
    if (!owned_helper_) owned_helper_ = std::make_unique<Helper>(*this, manners_.helper);
    helper_.store(owned_helper_.get(), std::memory_order_release);
  }
  operation.watch_ = {};
  const bool on_shortcut = operation.shortcut != nullptr;
  using enum Helper::Need;
  Helper::Need need = later;
  {
    const Guard guard(*this);
    start_locked(operation);
    operation.launched_ = {};
    if (on_shortcut) {
      // Only a turn posts what had to queue behind others.
      if (operation.shortcut != nullptr)
        need = operation.shortcut->operations_ > int{Shortcut::kMostAhead} ? soon : unlikely;
      else if (!operation.running_)
        need = unlikely;
    } else if (operation.is_short_.load(std::memory_order_relaxed)) {
      // The caller does the first steps.
      guarding_network([&] {
        for (Operation* advanced = nullptr; (advanced = runner_.step(!manners_.helper.attentive)) != nullptr;) {
          settle(*advanced);
          if (advanced != &operation) break;
        }
      });
      if (operation.failed_) run_errands(true);
    } else {
      // A program that waited at once last time will do so again, and the helper would only get in its way.
      need = waits_at_once_.load(std::memory_order_relaxed) ? later : soon;
      operation.launched_ = Watch::Clock::now();
    }
  }
  owned_helper_->notify(need);
  run_callbacks();
}

bool Engine::is_bound_by_the_wire() {
  const Guard guard(*this);
  return std::ranges::all_of(running_, [](const Operation* operation) {
    return operation->uses_network_ && !operation->is_short_.load(std::memory_order_relaxed);
  });
}

void Engine::note_wait(Operation& operation) {
  if (const auto launched = std::exchange(operation.launched_, {}); launched != Watch::Clock::time_point())
    waits_at_once_.store(Watch::Clock::now() - launched < kAtOnce, std::memory_order_relaxed);
}

[[gnu::hot]] void Engine::enter_shortcut(Operation& operation) {
  // The tables of an earlier run must not be taken for this one's.
  operation.laid_out_.reset();
  operation.cursors_.clear();
  operation.uses_network_ = false;
  operation.pending_ = 1;
  Shortcut& shortcut = *operation.shortcut;
  if (shortcut.operations_++ == 0) shortcuts_.push_back(&shortcut);
  if (shortcut.add(operation) && shortcut.operations_ == 1) advance(shortcut);
}

void Engine::leave_shortcut(Operation& operation) {
  Shortcut* shortcut = std::exchange(operation.shortcut, nullptr);
  if (--shortcut->operations_ > 0) return;
  *std::ranges::find(shortcuts_, shortcut) = shortcuts_.back();
  shortcuts_.pop_back();
}

[[gnu::hot]] bool Engine::advance(Shortcut& shortcut) {
  const auto [operation, done] = shortcut.advance();
  if (operation == nullptr) return false;
  runner_.count_move();
  leave_shortcut(*operation);
  done ? retire(*operation) : run(*operation);
  return true;
}

bool Engine::advance_shortcuts() {
  bool happened = false;
  // From the back, since one that empties gives its place to the last.
  for (std::size_t i = shortcuts_.size(); i > 0; i = std::min(i - 1, shortcuts_.size()))
    happened |= advance(*shortcuts_[i - 1]);
  return happened;
}

[[gnu::hot]] void Engine::hurry(Shortcut& shortcut, const Operation& operation) {
  {
    const Guard guard(*this);
    // A look costs more than a pause, so fewer of them take the same time.
    for (unsigned spins = brief_spins_ / 4 + 1; operation.shortcut != nullptr && spins > 0; --spins)
      if (!advance(shortcut)) relax();
  }
  run_callbacks();
}

bool Engine::test(Operation& operation) {
  int turns = 0;
  while (!operation.is_over() && turns < kTurnsPerTest && turn(true)) ++turns;
  if (operation.is_over()) return conclude(operation), true;
  Watch& watch = operation.watch_;
  if (watch.sees(moves())) return false;
  // A program may wait by testing in a loop.
  move_host();
  if (manners_.crowded) std::this_thread::yield();
  watch.look();
  watch.nudge_if_due(*this);
  if (watch.is_patrol_due()) patrol(operation, watch);
  return operation.is_over() && (conclude(operation), true);
}

void Engine::run_due_callbacks() {
  std::vector<Operation*> due;
  {
    const Guard guard(*this);
    due.swap(due_);
    has_due_.store(false, std::memory_order_relaxed);
  }
  for (Operation* operation : due) {
    std::exchange(operation->on_over_, nullptr)();
    operation->over_.store(true, std::memory_order_release);
  }
}

bool Engine::then(Operation& operation, std::function<void()>& callback) {
  const Guard guard(*this);
  if (!operation.running_) return false;
  owned_helper_->notify(Helper::Need::later);
  operation.on_over_ = [first = std::move(operation.on_over_), second = std::move(callback)] {
    if (first) first();
    second();
  };
  return true;
}

}  // namespace tutti
