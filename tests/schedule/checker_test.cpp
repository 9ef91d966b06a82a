// Each test starts from schedules that the checker accepts, and plants one fault.
#include "schedule/checker.hpp"

#include <gtest/gtest.h>

#include <functional>

#include "schedule/builder.hpp"

namespace tutti {
namespace {

constexpr std::uint64_t kBytes = 4096;
constexpr Region kOutput = {Storage::output, 0, 0, kBytes};

Value joined(Value value, std::uint8_t joins) {
  value.joins = joins;
  return value;
}

/// An allreduce on one node of three, in which everybody sends to everybody.
class Checker : public testing::Test {
 protected:
  using Terms = std::array<Value, 3>;
  using Fold = std::function<Value(ScheduleBuilder&, const Terms&)>;

  static Value in_order(ScheduleBuilder& schedule, const Terms& t) {
    return schedule.reduce(std::array{t[0], joined(t[1], 1), joined(t[2], 1)});
  }

  /// Rank 1 uses `fold`.
  void build(const Fold& fold = in_order) {
    schedules_.clear();
    const Value own = {{call_.in_place ? Storage::output : Storage::input, 0, 0, kBytes}};
    for (Rank me = 0; me < 3; ++me) {
      ScheduleBuilder schedule(3, {1024, 4}, call_.reduction);
      schedule.send(own, std::array{(me + 1) % 3, (me + 2) % 3});
      Terms terms;
      for (Rank rank = 0; rank < 3; ++rank) terms[rank] = rank == me ? own : schedule.receive(rank, kBytes);
      schedule.store(me == 1 ? fold(schedule, terms) : in_order(schedule, terms), kOutput);
      schedules_.push_back(std::move(schedule).finish());
    }
  }

  void expect(std::string_view fault, bool ordered = true) {
    const std::string found = find_fault(layout_, std::vector(3, call_), schedules_, ordered).value_or("none");
    EXPECT_NE(found.find(fault), std::string::npos) << found;
  }
  /// Builds and checks the right schedules, and returns rank 1's: a send, two receives and a fold.
  Schedule& sound() {
    build();
    expect("none");
    return schedules_[1];
  }

  Layout layout_ = Layout::regular(1, 3);
  Call call_ = {{.bytes = kBytes, .collective = Collective::allreduce}, false, find_reduction(Type::float32, Op::sum)};
  std::vector<Schedule> schedules_;
};

TEST_F(Checker, FindsALostContribution) {
  build([](ScheduleBuilder& s, const Terms& t) { return s.reduce(std::array{t[0], joined(t[1], 1)}); });
  expect("wrong data", false);
}

TEST_F(Checker, FindsADoubledContribution) {
  build([](ScheduleBuilder& s, const Terms& t) { return s.reduce(std::array{in_order(s, t), joined(t[2], 1)}); });
  expect("wrong data", false);
  build([](ScheduleBuilder& s, const Terms& t) { return in_order(s, {t[0], t[2], t[2]}); });
  expect("wrong data", false);
}

TEST_F(Checker, FindsSwappedTermsAndOtherBrackets) {
  build([](ScheduleBuilder& s, const Terms& t) { return in_order(s, {t[1], t[0], t[2]}); });
  expect("wrong order");
  expect("none", false);
  build([](ScheduleBuilder& s, const Terms& t) { return s.reduce(std::array{t[0], t[1], joined(t[2], 2)}); });
  expect("wrong order");
}

TEST_F(Checker, FindsASecondRoundingWithinALevel) {
  call_.reduction = find_reduction(Type::bfloat16, Op::sum);
  for (const Encoding between : {Encoding::partial, Encoding::exact}) {
    build([&](ScheduleBuilder& s, const Terms& t) {
      return s.reduce(std::array{s.reduce(std::array{t[0], joined(t[1], 1)}, between), joined(t[2], 1)});
    });
    expect(between == Encoding::partial ? "none" : "wrong order");
  }
}

TEST_F(Checker, FindsTermsFromDifferentPlaces) {
  build([](ScheduleBuilder& s, const Terms& t) { return in_order(s, {t[0], {t[1].region.part(4, kBytes)}, t[2]}); });
  expect("different elements");
}

TEST_F(Checker, FindsAReadOfTheOutputBeforeItHoldsAnything) {
  build([](ScheduleBuilder& s, const Terms& t) { return in_order(s, {t[0], {kOutput}, t[2]}); });
  expect("wrong data");
}

TEST_F(Checker, FindsAMessageWithoutPartnerOrOfAnotherLength) {
  build([](ScheduleBuilder& s, const Terms& t) { return in_order(s, {s.receive(0, kBytes), t[1], t[2]}); });
  expect("no matching step");
  sound().steps[1].target.bytes -= 4;
  expect("another length");
  sound().pacing.segment_bytes += 64;
  expect("another pacing");
}

TEST_F(Checker, FindsASharedMessageThatLeavesTheNode) {
  sound();
  layout_ = Layout::regular(3, 1);
  expect("leaves the node");
}

TEST_F(Checker, FindsACycleOfWaits) {
  build([](ScheduleBuilder& s, const Terms& t) {
    s.after(0, t[0].producer);  // Rank 1 sends only once it has all of rank 0's data, which outgrows the window.
    return in_order(s, t);
  });
  expect("never finishes");
}

TEST_F(Checker, FindsAWriteThatDoesNotWaitForAReader) {
  call_.in_place = true;
  Schedule& schedule = sound();
  ASSERT_EQ(schedule.dependencies_of(schedule.steps[3]).back().step, 0);
  --schedule.steps[3].dependencies.count;
  schedule.steps[0].successors.count = 0;
  expect("overwrites what step #0 reads");
}

TEST_F(Checker, FindsAReadThatDoesNotWaitForItsProducer) {
  Schedule& schedule = sound();
  --schedule.steps[3].dependencies.count;
  schedule.steps[2].successors.count = 0;
  expect("does not wait for");
}

TEST_F(Checker, FindsMemoryThatIsFreedBeforeItIsRead) {
  sound().steps[1].readers = 0;
  expect("readers");
}

TEST_F(Checker, FindsAStepThatNothingWakes) {
  sound().steps[1].successors.count = 0;
  expect("successors");
}

TEST_F(Checker, FindsWritesThatAreMissingRepeatedOrMisplaced) {
  sound().steps[3].target.storage = Storage::result;
  expect("gets 0 of 4096 bytes");
  sound().steps[3].target.storage = Storage::input;
  expect("writes to the input");
  sound().steps[3].target.offset = 4;
  expect("out of place");
  build([](ScheduleBuilder& s, const Terms& t) {
    s.store(in_order(s, t), kOutput);
    return in_order(s, t);
  });
  expect("twice");
}

TEST_F(Checker, FindsABarrierThatLetsARankThrough) {
  call_ = {{.collective = Collective::barrier}};
  schedules_.assign(3, ScheduleBuilder(3, {}, nullptr).finish());
  expect("waits for nobody");
}

}  // namespace
}  // namespace tutti
