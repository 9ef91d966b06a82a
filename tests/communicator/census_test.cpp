#include "communicator/census.hpp"

#include <gtest/gtest.h>

#include <barrier>
#include <cstring>
#include <thread>

namespace tutti {
namespace {

/// Threads that can only gather, which is all that a census asks.
class Gathering final : public Fabric {
 public:
  Gathering(Rank rank, std::vector<const void*>& offers, std::barrier<>& meeting)
      : rank_(rank), offers_(offers), meeting_(meeting) {}

  [[nodiscard]] Rank rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(offers_.size()); }
  [[nodiscard]] bool is_thread_safe() const override { return false; }
  void allgather(const void* own, void* all, std::size_t bytes) override {
    offers_[rank_] = own;
    meeting_.arrive_and_wait();
    for (std::size_t i = 0; i < offers_.size(); ++i)
      std::memcpy(static_cast<char*>(all) + i * bytes, offers_[i], bytes);
    meeting_.arrive_and_wait();
  }
  void send(Rank, int, const void*, std::size_t, void*) override { ADD_FAILURE(); }
  void receive(Rank, int, void*, std::size_t, void*) override { ADD_FAILURE(); }
  void cancel(void*) override {}
  void poll(std::vector<void*>&) override {}
  void progress() override {}

 private:
  Rank rank_;
  std::vector<const void*>& offers_;
  std::barrier<>& meeting_;
};

TEST(Census, SharesOutTheMachinesOwnLastLevelCaches) {
  for (const int ranks : {2, 3, 6}) {
    std::vector<const void*> offers(ranks);
    std::barrier<> meeting(ranks);
    std::vector<std::jthread> threads(ranks);
    for (Rank rank = 0; rank < ranks; ++rank)
      threads[rank] = std::jthread([&, rank, expected = Surroundings().cache_share(own_cpus(), ranks)] {
        Gathering fabric(rank, offers, meeting);
        EXPECT_EQ(take_census(fabric, {}, 0).cache_share, expected);
      });
  }
}

}  // namespace
}  // namespace tutti
