#pragma once

#include <chrono>

namespace tutti {

class Engine;

/// Times a stretch with no progress, and says when its chores are due.
class Watch {
 public:
  using Clock = std::chrono::steady_clock;

  /// Reads the clock, and returns how long the stretch has lasted.
  Clock::duration look();
  /// Ends the stretch if the engine's count of moves has changed, and says whether it has.
  bool sees(unsigned moves) {
    if (moves == moves_) return false;
    moves_ = moves;
    running_ = false;
    return true;
  }

  /// As of the last look.
  [[nodiscard]] Clock::duration waited() const { return running_ ? waited_ : Clock::duration(); }
  void nudge_if_due(Engine& engine);
  bool is_patrol_due();

  /// What the patrols of one wait have already sent.
  bool queried = false;

 private:
  bool running_ = false;
  unsigned moves_ = 0;
  Clock::time_point since_;
  Clock::duration waited_{}, next_nudge_{}, next_patrol_{};
};

}  // namespace tutti
