#include "transport/offer.hpp"

#include <gtest/gtest.h>

#include <array>

namespace tutti {
namespace {

TEST(Offer, IsReadUntilItIsWithdrawnOrMadeAgain) {
  const std::array data = {std::byte{1}, std::byte{2}, std::byte{3}};
  std::array<std::byte, 2> got{};
  Offer original{};
  original.make(data.data());
  const Offer copy = original;
  const Offer::Outcome outcome = copy.read(1, got);
  if (outcome == Offer::Outcome::forbidden) GTEST_SKIP() << "the system has no process_vm_readv";
  EXPECT_EQ(outcome, Offer::Outcome::read);
  EXPECT_EQ(got, (std::array{data[1], data[2]}));
  original.withdraw();
  EXPECT_EQ(copy.read(1, got), Offer::Outcome::failed);
  original.make(data.data());
  EXPECT_EQ(copy.read(1, got), Offer::Outcome::failed);
}

}  // namespace
}  // namespace tutti
