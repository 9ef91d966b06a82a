#include <gtest/gtest.h>

#include <cmath>

#include "trial.hpp"

namespace tutti::test {
namespace {

constexpr int kRanks = 5, kRepeats = 64;
constexpr std::size_t kLength = 20'001;

/// Each block has one value so large that the others round to nothing.
float datum(Rank rank, std::size_t index) {
  return index % 32 == 0 ? 1.F : 1e-4F * static_cast<float>(rank + index % 7);
}

/// The largest error of the mean of many sums.
double drift(Communicator& comm, ErrorFeedback* feedback) {
  std::vector<float> in(kLength), out(kLength), first(kLength);
  for (std::size_t i = 0; i < kLength; ++i) in[i] = datum(comm.rank(), i);
  std::vector<double> errors(kLength);
  for (int call = 0; call < kRepeats; ++call) {
    comm.compressed(Format::int8, feedback).allreduce(in, out);
    for (std::size_t i = 0; i < kLength; ++i) errors[i] += out[i] / kRepeats;
  }
  first = out;
  comm.broadcast(first, 0);
  EXPECT_EQ(first, out);
  double largest = 0;
  for (std::size_t i = 0; i < kLength; ++i) {
    for (Rank rank = 0; rank < kRanks; ++rank) errors[i] -= datum(rank, i);
    largest = std::max(largest, std::abs(errors[i]));
  }
  return largest;
}

TEST(ErrorFeedback, CancelsEveryRounding) {
  for (const char* map : {"0,0,1,1,2", "0,1,2,3,4"})
    run_threads(kRanks,
                [](Communicator& comm) {
                  ErrorFeedback feedback;
                  EXPECT_GT(drift(comm, nullptr), 3e-3);
                  EXPECT_LT(drift(comm, &feedback), 2 * kRanks / 237.0 / kRepeats);
                },
                {{"node-map", map}});
}

TEST(ErrorFeedback, ForgetsAnOverflowAndRefusesAnotherCall) {
  run_threads(2,
              [](Communicator& comm) {
                ErrorFeedback feedback;
                for (const float value : {INFINITY, NAN, 1.F}) {
                  std::vector<float> data(kLength, value);
                  comm.compressed(Format::bf16, &feedback).allreduce(data);
                  EXPECT_EQ(data == std::vector<float>(kLength, 2), value == 1);
                }
                std::vector<float> longer(2 * kLength);
                expect_in(error_of([&] { comm.compressed(Format::bf16, &feedback).allreduce(longer); }),
                          {"error feedback belongs to", "80004 bytes"});
              },
              {{"node-map", "0,1"}});
}

}  // namespace
}  // namespace tutti::test
