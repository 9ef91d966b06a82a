#include "mpi/report.hpp"

#include <fmt/format.h>

namespace tutti::mpi {
namespace {

constexpr std::string_view kReasons[kRoutes] = {
    "",
    "switched off by --disable",
    "user-defined operation",
    "no such operation on this datatype",
    "inter-communicator, or one from a session or a spawn",
    "across nodes this needs --offload or MPI_THREAD_MULTIPLE",
    "the program uses a GPU runtime that Tutti does not know",
    "no shared memory",
};

}  // namespace

void Report::add(Collective collective, Form form, Route route, std::uint64_t bytes, Clock::duration time) {
  add((static_cast<int>(route) * kForms + static_cast<int>(form)) * kCollectives + static_cast<int>(collective), bytes,
      time);
}

void Report::add_wait(Collective collective, Form form, Clock::duration time) {
  const std::size_t row = static_cast<std::size_t>(form) * kCollectives + static_cast<int>(collective);
  counters_[kColumns * row + 2].fetch_add(std::chrono::nanoseconds(time).count(), std::memory_order_relaxed);
}

void Report::add(int row, std::uint64_t bytes, Clock::duration time) {
  std::size_t index = std::size_t{kColumns} * row;
  for (const std::uint64_t amount :
       {std::uint64_t{1}, bytes, static_cast<std::uint64_t>(std::chrono::nanoseconds(time).count())})
    counters_[index++].fetch_add(amount, std::memory_order_relaxed);
}

std::vector<std::uint64_t> Report::counters() const { return {counters_.begin(), counters_.end()}; }

std::string Report::text(std::span<const std::uint64_t> totals, int ranks) {
  std::string taken, left;
  for (int row = 0; row < kRows; ++row) {
    const auto numbers = totals.subspan(std::size_t{kColumns} * row, kColumns);
    if (numbers[0] == 0) continue;
    const bool neighbourhood = row == kRows - 1;
    const int route = row / kCollectives / kForms;
    const std::string name = neighbourhood ? "MPI_Neighbor_*"
                                           : name_of(static_cast<Collective>(row % kCollectives),
                                                     static_cast<Form>(row / kCollectives % kForms), true);
    const double seconds = static_cast<double>(numbers[2]) * 1e-9 / ranks;
    if (route == 0)
      taken += fmt::format("  {:<30}{:>12}{:>17}{:>12.6f}\n", name, numbers[0], numbers[1], seconds);
    else
      left += fmt::format("  {:<30}{:>12}{:>12.6f}  {}\n", name, numbers[0], seconds,
                          neighbourhood ? "neighbourhood collective" : kReasons[route]);
  }
  std::string text =
      fmt::format("tutti: report on {} rank{}; calls and bytes are totals, seconds are the mean of a rank\n", ranks,
                  ranks == 1 ? "" : "s");
  text += taken.empty()
              ? "Tutti took no calls\n"
              : fmt::format("{:<32}{:>12}{:>17}{:>12}\n{}", "Taken by Tutti", "calls", "bytes", "seconds", taken);
  if (!left.empty())
    text += fmt::format("{:<32}{:>12}{:>12}  why\n{}", "Left to the host MPI", "calls", "seconds", left);
  return text;
}

}  // namespace tutti::mpi
