#include "cli/bench/noise.hpp"

#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

namespace tutti::cli {
namespace {

constexpr int kSignal = SIGALRM;

// While the timer runs, only the handler touches these.
std::mt19937 generator;
double longest_seconds = 0;

timespec time_of(double seconds) { return {0, static_cast<long>(seconds * 1e9)}; }

timespec up_to(double seconds) { return time_of(std::uniform_real_distribution(1e-9, seconds + 1e-9)(generator)); }

/// Sleeps, because spinning would also hold up other ranks where they share processors.
void hold_up(int /*signal*/) {
  const int interrupted_errno = errno;
  const timespec delay = up_to(longest_seconds);
  nanosleep(&delay, nullptr);
  errno = interrupted_errno;
}

}  // namespace

Noise::Noise(double most_seconds, std::uint32_t seed) {
  generator.seed(seed);
  longest_seconds = most_seconds;
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  event._sigev_un._tid = gettid();
  if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a timer for the noise");
  struct sigaction action = {};
  action.sa_handler = hold_up;
  action.sa_flags = SA_RESTART;
  sigaction(kSignal, &action, &previous_);
  const itimerspec times = {time_of(kPeriodSeconds), up_to(kPeriodSeconds)};
  timer_settime(timer_, 0, &times, nullptr);
}

Noise::~Noise() {
  timer_delete(timer_);
  sigaction(kSignal, &previous_, nullptr);
}

}  // namespace tutti::cli
