#include "engine/wire_tally.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tutti {
namespace {

/// A prime, so that it does not fall in step with the folds of a call.
constexpr unsigned kFoldsPerSample = 7;
constexpr std::size_t kSampledValues = 4 * kBlockValues;

}  // namespace

void WireTally::sample(const Reduction& reduction, std::span<const Term> terms, Term narrowed, std::size_t bytes) {
  if (!compresses(reduction.type, narrowed.encoding) || folds_++ % kFoldsPerSample != 0) return;
  if (wire_value_bytes(reduction.type) == sizeof(float))
    compare<float>(reduction, terms, narrowed, bytes);
  else
    compare<double>(reduction, terms, narrowed, bytes);
}

template <class Real>
void WireTally::compare(const Reduction& reduction, std::span<const Term> terms, Term narrowed, std::size_t bytes) {
  std::array<Real, kSampledValues> exact{}, arrived{};
  bytes = std::min(bytes, sizeof exact);
  fold(reduction, terms, reinterpret_cast<std::byte*>(exact.data()), Encoding::exact, bytes);
  fold(reduction, {&narrowed, 1}, reinterpret_cast<std::byte*>(arrived.data()), Encoding::exact, bytes);
  for (std::size_t first = 0, count = bytes / sizeof(Real); first < count; first += kBlockValues) {
    double largest = 0, worst = 0;
    for (std::size_t i = first; i < std::min(count, first + kBlockValues); ++i) {
      if (!std::isfinite(exact[i])) continue;
      const double value = exact[i], error = std::abs(arrived[i] - value);
      largest = std::max(largest, std::abs(value));
      worst = std::max(worst, error);
      ++values;
      squared_values += value * value;
      squared_errors += error * error;
    }
    if (largest > 0) worst_error = std::max(worst_error, worst / largest);
  }
}

}  // namespace tutti
