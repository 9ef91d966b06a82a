// How a thread passes the time until a peer comes: it spins briefly, then yields, then sleeps.
#pragma once

#include <chrono>

#include "engine/engine.hpp"

namespace tutti {

class Waiter {
 public:
  explicit Waiter(Engine& engine) : engine_(engine) {}

  /// After a look that found nothing. Returns whether a patrol is due.
  bool pause() {
    if (++looks_ >= kQuickLooks || engine_.manners().crowded) return pause_longer();
    relax();
    return false;
  }
  /// After a look that found something.
  void reset() {
    looks_ = 0;
    timing_ = false;
  }

  /// Each may fail the context.
  void patrol(Operation& operation);
  /// For a wait outside the engine, on one peer, for as long as `unmet`.
  void patrol(Context& context, Rank peer, const std::function<bool()>& unmet);
  /// For a wait that belongs to no call: only answers the peers' queries.
  void patrol();

 private:
  using Clock = std::chrono::steady_clock;
  /// About as long as the transfer of a segment.
  static constexpr unsigned kQuickLooks = 128;

  bool pause_longer();

  Engine& engine_;
  unsigned looks_ = 0;
  bool timing_ = false, queried_ = false;
  Clock::time_point since_;
  Clock::duration waited_{}, next_nudge_{}, next_patrol_{};
};

}  // namespace tutti
