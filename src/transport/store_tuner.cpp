#include "transport/store_tuner.hpp"

#include <algorithm>

namespace tutti {
namespace {

/// A rival must be this much cheaper to win.
constexpr double kMargin = 0.88;
/// Segments between the trials of a rival that is no worse. One that is worse waits longer, so that the trials of each
/// take under 1% of the time.
constexpr double kInterval = 64, kLongestInterval = 512;
/// A trial whose slots nobody has released after this many segments is given up.
constexpr std::uint64_t kLongestTrial = 4096;

}  // namespace

StoreTuner::Decision StoreTuner::next() {
  ++segments_;
  if (trial_start_ != 0 && segments_ - trial_start_ < kLongestTrial)
    return segments_ == trial_start_ + 1 ? Decision{rival_, Role::rival} : Decision{usual_, Role::untimed};
  trial_start_ = 0;
  for (int index = 0; index < kStores; ++index)
    if (static_cast<Store>(index) != usual_ && records_[index].due <= segments_) {
      rival_ = static_cast<Store>(index);
      trial_start_ = segments_;
      costs_ = {};
      return {usual_, Role::usual};
    }
  return {usual_, Role::untimed};
}

void StoreTuner::report(Role role, double nanoseconds_per_byte) {
  costs_[static_cast<int>(role)] = nanoseconds_per_byte;
  const double usual = costs_[static_cast<int>(Role::usual)], rival = costs_[static_cast<int>(Role::rival)];
  if (trial_start_ == 0 || usual == 0 || rival == 0) return;
  trial_start_ = 0;
  Record& record = records_[static_cast<int>(rival_)];
  const bool won = rival < usual * kMargin;
  if (won && record.won_last) {
    usual_ = rival_;
    records_.fill({segments_ + static_cast<std::uint64_t>(kInterval), false});
    return;
  }
  const double wait = won ? 0 : std::clamp(kInterval * (1 + 3 * (rival / usual - 1)), kInterval, kLongestInterval);
  record = {segments_ + static_cast<std::uint64_t>(wait), won};
}

}  // namespace tutti
