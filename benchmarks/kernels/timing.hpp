// What the kernel benchmarks share.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <vector>

namespace tutti::bench {

/// The median seconds of each action. They take turns, so a change in the machine's load affects all alike.
inline std::vector<double> median_seconds(int rounds, const std::vector<std::function<void()>>& actions) {
  std::vector<std::vector<double>> samples(actions.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < actions.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      actions[i]();
      samples[i].push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::sort(times.begin(), times.end());
    medians.push_back(times[times.size() / 2]);
  }
  return medians;
}

/// Zeroed memory that starts on a page, with every page already mapped.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes) : data_(static_cast<std::byte*>(::operator new(bytes, kPage))) {
    std::memset(data(), 0, bytes);
  }

  [[nodiscard]] std::byte* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kPage{4096};
  struct Release {
    void operator()(std::byte* data) const { ::operator delete(data, kPage); }
  };

  std::unique_ptr<std::byte, Release> data_;
};

}  // namespace tutti::bench
