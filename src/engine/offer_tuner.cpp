#include "engine/offer_tuner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tutti {
namespace {

/// The other way must be this much cheaper to win.
constexpr double kMargin = 0.94;
/// A trial ends at its first call if that takes this many times as long.
constexpr double kHopeless = 1.8;
/// The share of the time that lost trials may take.
constexpr double kTrialShare = 0.004;
/// If the usual way's time changes by this factor, the cores may have moved, and the next trial comes sooner.
constexpr double kDrift = 1.25;
constexpr std::uint64_t kFewestRounds = 4, kMostRounds = 256, kSooner = 8;

}  // namespace

bool OfferTuner::next() {
  const std::uint64_t place = calls_ % kRoundCalls;
  if (place == 0) end_round();
  if (place == kRoundCalls - kTrialCalls) ++rounds_waited_, in_trial_ = is_trial_due();
  if (least_[!offers_] > kHopeless * least_[offers_]) in_trial_ = false;
  ++calls_;
  return offers_ != in_trial_;
}

void OfferTuner::report(bool offered, double nanoseconds_per_byte) {
  double& least = least_[offered];
  if (offered != offers_ && !in_trial_) return;  // It has outlasted its round.
  if (least == 0 || nanoseconds_per_byte < least) least = nanoseconds_per_byte;
}

bool OfferTuner::is_trial_due() const {
  const double usual = least_[offers_];
  const bool drifted = usual > kDrift * at_last_trial_ || kDrift * usual < at_last_trial_;
  return usual > 0 && rounds_waited_ * (drifted ? kSooner : 1) >= interval_;
}

void OfferTuner::end_round() {
  const double usual = least_[offers_], other = least_[!offers_];
  least_ = {};
  if (std::exchange(in_trial_, false) && other == 0) {
    // The program has many calls in flight, and those of the trial will end too late to count.
    interval_ = std::min(2 * interval_, kMostRounds);
    at_last_trial_ = usual;
    rounds_waited_ = 0;
  }
  if (other == 0) return;
  at_last_trial_ = usual;
  if (other < kMargin * usual) offers_ = !offers_, at_last_trial_ = other;
  const double ratio = other / usual, lost_calls = (ratio > kHopeless ? 2 : kTrialCalls + 1) * std::abs(ratio - 1);
  interval_ = static_cast<std::uint64_t>(
      std::clamp<double>(lost_calls / kTrialShare / kRoundCalls, kFewestRounds, kMostRounds));
  rounds_waited_ = 0;
}

}  // namespace tutti
