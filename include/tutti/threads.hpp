// Communicators whose ranks are threads of one process.
#pragma once

#include <functional>
#include <memory>

#include "tutti/communicator.hpp"

namespace tutti {

/// Where threads that the program already has, such as OpenMP's, meet to form a communicator.
class TUTTI_API ThreadGroup {
 public:
  explicit ThreadGroup(int size, SettingValues settings = {});

  /// Each of `size` threads calls this with its own rank. Returns once all have.
  [[nodiscard]] Communicator join(Rank rank);

 private:
  class Hub;
  class Port;

  std::shared_ptr<Hub> hub_;
  SettingValues settings_;
};

/// Runs `body` on `size` new threads, each with its rank of one communicator. If one throws, those that wait for it do
/// too, and its exception is rethrown.
TUTTI_API void run_threads(int size, const std::function<void(Communicator&)>& body,
                           const SettingValues& settings = {});

}  // namespace tutti
