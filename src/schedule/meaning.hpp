// What each collective means, in symbols. The checker holds schedules to this.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "schedule/call.hpp"
#include "schedule/schedule.hpp"
#include "topology/layout.hpp"

namespace tutti {

/// Which ranks' data a byte holds. Both fields are hashes.
struct Blend {
  std::uint64_t ranks = 0;  ///< Of the contributions, in any order.
  std::uint64_t tree = 0;   ///< Of their order, their bracketing and the roundings between.

  static Blend of(Rank rank);
  static Blend join(Blend left, Blend right);
  [[nodiscard]] Blend rounded() const;
  [[nodiscard]] Blend narrowed() const;
  bool operator==(const Blend&) const = default;
};

/// A run of data, named by where it lay in its contributors' inputs.
struct Symbol {
  Blend blend;
  std::int32_t block = 0;
  Encoding encoding = Encoding::exact;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

/// A compressed reduction narrows each node's total, or on one node each rank's input, and then the sum of those unless
/// it is scattered. So its bits do not depend on who owns which piece. A block that is only moved is narrowed once.
class Meaning {
 public:
  Meaning(const Layout& layout, std::span<const Call> calls);

  /// What a region of a rank's buffers holds at the start; no rank's data, if the call gives it none.
  [[nodiscard]] Symbol initial(Rank rank, const Region& region) const;

  /// What each block of a rank's output must be given. A block that already holds its result has no bytes.
  [[nodiscard]] std::vector<Symbol> outputs(Rank rank) const;

 private:
  [[nodiscard]] Blend total(Level level, int domain) const;
  [[nodiscard]] Blend prefix(int count) const;
  [[nodiscard]] Blend round(Blend blend) const { return rounds_ ? blend.rounded() : blend; }

  const Layout& layout_;
  std::span<const Call> calls_;
  bool rounds_;
  Blend total_;
};

}  // namespace tutti
