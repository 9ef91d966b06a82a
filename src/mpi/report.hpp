// What --report prints.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <vector>

#include "schedule/call.hpp"

namespace tutti::mpi {

/// Who ran a call, and if the host did, why.
enum class Route : std::uint8_t {
  tutti,
  disabled,
  user_operation,
  unknown_reduction,
  foreign_communicator,
  thread_level,
  gpu_runtime,
  no_shared_memory
};
constexpr int kRoutes = static_cast<int>(Route::no_shared_memory) + 1;

class Report {
 public:
  using Clock = std::chrono::steady_clock;

  /// Thread-safe. `bytes` is the longer of the rank's input and output.
  void add(Collective collective, Form form, Route route, std::uint64_t bytes, Clock::duration time);
  /// Time spent waiting for a call that has been added.
  void add_wait(Collective collective, Form form, Clock::duration time);
  void add_neighbourhood(Clock::duration time) { add(kRows - 1, 0, time); }

  /// The counters, which add up across ranks.
  [[nodiscard]] std::vector<std::uint64_t> counters() const;
  static std::string text(std::span<const std::uint64_t> totals, int ranks);

 private:
  static constexpr int kForms = 3, kRows = kForms * kCollectives * kRoutes + 1, kColumns = 3;

  void add(int row, std::uint64_t bytes, Clock::duration time);

  std::array<std::atomic<std::uint64_t>, std::size_t{kRows} * kColumns> counters_{};
};

}  // namespace tutti::mpi
