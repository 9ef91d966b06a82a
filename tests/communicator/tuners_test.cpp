// The choice of stores follows made-up costs, as those change.
#include <gtest/gtest.h>

#include <deque>

#include "engine/offer_tuner.hpp"
#include "engine/sheet_tuner.hpp"
#include "transport/store_tuner.hpp"

namespace tutti {
namespace {

constexpr int kSettling = 20000, kCounted = 10000;

TEST(SheetTuner, MostlyUsesTheCheaperStoreOfEachSize) {
  SheetTuner writer, reader;
  std::atomic<std::uint32_t> wanted = 0;
  for (const std::uint32_t streamed_size : {2048U, 65536U}) {
    int right = 0;
    for (int post = 0; post < kSettling + kCounted; ++post) {
      const std::uint32_t bytes = post % 2 == 0 ? 2048 : 65536;
      const SheetTuner::Decision decision = writer.next(bytes, wanted);
      const bool cheaper = decision.streamed == (bytes == streamed_size);
      if (decision.timed) reader.judge({0, bytes, cheaper ? 600U : 1000U, decision.streamed, decision.rival}, wanted);
      right += post >= kSettling && cheaper ? 1 : 0;
    }
    EXPECT_GT(right, kCounted * 98 / 100);
  }
}

TEST(OfferTuner, MostlyTakesTheCheaperWayThoughRanksComeLate) {
  OfferTuner tuner;
  for (const auto& [with_slots, with_offers] : {std::pair(1.0, 0.8), {0.5, 0.8}, {0.5, 20.0}, {3.0, 1.0}}) {
    double spent = 0;
    for (int call = 0; call < kSettling + kCounted; ++call) {
      const bool offered = tuner.next();
      const double cost = offered ? with_offers : with_slots;
      tuner.report(offered, cost + (call % 5 == 0 ? 10 : 0));
      spent += call >= kSettling ? cost : 0;
    }
    EXPECT_LT(spent, 1.015 * kCounted * std::min(with_slots, with_offers));
  }
}

TEST(OfferTuner, SeldomTriesWhereItsTrialsEndTooLate) {
  OfferTuner tuner;
  std::deque<bool> in_flight;
  int offers = 0;
  for (int call = 0; call < kCounted; ++call) {
    offers += in_flight.emplace_back(tuner.next()) ? 1 : 0;
    if (in_flight.size() < 5) continue;
    tuner.report(in_flight.front(), 1);
    in_flight.pop_front();
  }
  EXPECT_LT(offers, kCounted / 100);
}

TEST(OfferTuner, LeadsAFollowerToOfferThoughNeitherGainsAlone) {
  OfferTuner leader;
  bool follows = false;
  int both = 0;
  for (int call = 0; call < kCounted; ++call) {
    const bool offered = leader.next();
    leader.report(offered, offered != follows ? 1.3 : offered ? 0.8 : 1.0);
    both += offered && follows ? 1 : 0;
    follows = offered;
  }
  EXPECT_GT(both, kCounted * 97 / 100);
}

TEST(StoreTuner, MostlyUsesTheCheapestStore) {
  StoreTuner tuner;
  for (const Store cheapest : {Store::streamed, Store::plain, Store::prefetched}) {
    int right = 0;
    for (int segment = 0; segment < kSettling + kCounted; ++segment) {
      const StoreTuner::Decision decision = tuner.next();
      if (decision.role != StoreTuner::Role::untimed)
        tuner.report(decision.role, false, decision.store == cheapest ? 0.1 : 0.2);
      right += segment >= kSettling && decision.store == cheapest ? 1 : 0;
    }
    EXPECT_GT(right, kCounted * 99 / 100);
  }
}

}  // namespace
}  // namespace tutti
