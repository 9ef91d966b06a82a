// The promise that an element's bits depend on the layout alone.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "schedule/hash.hpp"
#include "trial.hpp"

namespace tutti::test {
namespace {

constexpr std::size_t kPattern = 37;

/// Values of either sign and many magnitudes, so that the order of addition shows.
template <class T>
std::vector<T> rough(Rank rank, std::size_t count) {
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t bits = mix(mix(1, rank), i % kPattern);
    values[i] = i < kPattern ? T(std::ldexp(static_cast<float>(static_cast<std::int32_t>(bits >> 32)),
                                            -25 - static_cast<int>(bits >> 8 & 7)))
                             : values[i - kPattern];
  }
  return values;
}

template <class T>
void expect_pattern(const std::vector<T>& values, const std::vector<T>& pattern, std::size_t shift, const char* what) {
  for (std::size_t i = 0; i < values.size(); ++i)
    ASSERT_EQ((std::bit_cast<std::array<char, sizeof(T)>>(values[i])),
              (std::bit_cast<std::array<char, sizeof(T)>>(pattern[(i + shift) % kPattern])))
        << what << " of " << values.size() << ", element " << i;
}

template <class T>
void expect_same_bits_at_every_size(const char* map, SettingValues settings, std::vector<T>& total) {
  settings["node-map"] = map;
  run_threads(
      7,
      [&](Communicator& comm) {
        const Rank me = comm.rank();
        std::vector<T> sum(kPattern), prefix(kPattern), before(kPattern);
        comm.allreduce(rough<T>(me, kPattern), sum);
        comm.scan(rough<T>(me, kPattern), prefix);
        comm.exclusive_scan(rough<T>(me, kPattern), before);
        if (me == 0 && total.empty()) total = sum;
        comm.barrier();
        expect_pattern(sum, total, 0, "another rank's or run's allreduce");
        for (const std::size_t count : {1, 40, 1000, 30011}) {
          const std::vector<T> in = rough<T>(me, count), dealt = rough<T>(me, count * comm.size());
          std::vector<T> out(count);
          comm.allreduce(in, out);
          expect_pattern(out, sum, 0, "allreduce");
          comm.start().allreduce(in, out).wait();
          expect_pattern(out, sum, 0, "started allreduce");
          comm.reduce(in, out, static_cast<Rank>(count % comm.size()));
          expect_pattern(out, sum, 0, "reduce");
          comm.reduce_scatter(dealt, out);
          expect_pattern(out, sum, count * me, "reduce_scatter");
          comm.scan(in, out);
          expect_pattern(out, prefix, 0, "scan");
          comm.exclusive_scan(in, out);
          if (me > 0) expect_pattern(out, before, 0, "exclusive_scan");
        }
      },
      settings);
}

template <class T>
void expect_same_bits() {
  for (const char* map : {kNodeMaps[1], kNodeMaps[4]}) {
    std::vector<T> total;
    expect_same_bits_at_every_size<T>(map, {}, total);
    expect_same_bits_at_every_size<T>(
        map, {{"node-shapes", "2-nomial"}, {"network-shape", "2-nomial"}, {"leaders", "1"}}, total);
    expect_same_bits_at_every_size<T>(
        map, {{"algorithm", "allreduce=dpml,reduce=dpml"}, {"leaders", "3"}, {"segment", "2K"}}, total);
  }
}

TEST(Arithmetic, FloatsHaveTheSameBitsAtEverySizeAndPlace) { expect_same_bits<float>(); }
TEST(Arithmetic, HalvesHaveTheSameBitsAtEverySizeAndPlace) { expect_same_bits<Bfloat16>(); }

TEST(Arithmetic, HalvesRoundOncePerLevel) {
  run_threads(5, [](Communicator& comm) {
    // Added to 256 one at a time, each 1 would be lost.
    for (int call = 0; call < 5; ++call)
      EXPECT_EQ(float(comm.allreduce(Bfloat16(comm.rank() == 0 ? 256.0F : 1.0F))), 260.0F);
    EXPECT_EQ(float(comm.allreduce(Float16(comm.rank() == 0 ? 2048.0F : 1.0F))), 2052.0F);
  });
}

TEST(Arithmetic, FollowsItsRulesAtTheEdges) {
  run_threads(3, [](Communicator& comm) {
    EXPECT_EQ(comm.allreduce(std::uint8_t{200}), 88);
    EXPECT_TRUE(std::isnan(comm.allreduce(comm.rank() == 1 ? NAN : 1.0F, Op::min)));
    EXPECT_EQ(comm.allreduce(std::complex<double>(0, 1), Op::product), std::complex<double>(0, -1));
    EXPECT_FALSE(comm.allreduce(comm.rank() != 2, Op::logical_and));
    const Located<double> best =
        comm.allreduce(Located<double>{comm.rank() == 0 ? 1.0 : 7.0, comm.rank()}, Op::max_location);
    EXPECT_EQ(double{best.value}, 7.0);
    EXPECT_EQ(int{best.location}, 1);
  });
}

}  // namespace
}  // namespace tutti::test
