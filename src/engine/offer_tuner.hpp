// Finds out, and keeps finding out, whether calls of one kind and size are faster when their readers take the data
// from the sender's memory. That copies once, but the kernel pins each page and may copy badly. It changes no result.
#pragma once

#include <array>
#include <cstdint>

namespace tutti {

/// Calls are counted in rounds, and some rounds end with a trial of the other way. The least time of each way counts,
/// since the others include waits for late ranks.
class OfferTuner {
 public:
  /// Whether the next call offers its data.
  bool next();
  void report(bool offered, double nanoseconds_per_byte);

  /// An exchange is slowest when only some of its ranks offer. So a rank that gets a long block from rank 0 does not
  /// ask `next`, and does what rank 0 did in the call before.
  bool leader_offered = false;

 private:
  static constexpr unsigned kRoundCalls = 16, kTrialCalls = 3;

  [[nodiscard]] bool is_trial_due() const;
  void end_round();

  std::uint64_t calls_ = kRoundCalls - 2 * kTrialCalls;  // The first round is short.
  std::uint64_t interval_ = 1, rounds_waited_ = 0;       // Between trials.
  std::array<double, 2> least_{};                        // In this round, by whether the call offered. Zero if none.
  double at_last_trial_ = 0;                             // The least time of the usual way.
  bool offers_ = false, in_trial_ = false;
};

}  // namespace tutti
