#include "transport/spin.hpp"

#include <algorithm>
#include <chrono>

namespace tutti {

unsigned relaxations_in(unsigned nanoseconds) {
  static const double each = [] {
    constexpr int kTrials = 3, kCalls = 200;
    std::chrono::duration<double, std::nano> least = std::chrono::seconds(1);
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < kCalls; ++call) relax();
      least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
    }
    return std::max(least.count() / kCalls, 1.0);
  }();
  return static_cast<unsigned>(nanoseconds / each);
}

}  // namespace tutti
