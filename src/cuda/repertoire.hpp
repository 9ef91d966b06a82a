// One rank's schedules for a GPU. They come from the same algorithms as the host's, with options that suit a GPU.
#pragma once

#include "communicator/group.hpp"

namespace tutti::cuda {

/// A call that does not fit a rank's pool is tried again with segments this much shorter, down to the least.
constexpr std::uint32_t kShrinkage = 4, kLeastSegmentBytes = 4 << 10;

class Repertoire {
 public:
  /// The layout must outlive this.
  Repertoire(const Layout& layout, Rank me, const CostModel& model, Preferences preferences);

  /// `wanted`, unless the user has set a size.
  [[nodiscard]] std::uint32_t first_segment_bytes(std::uint32_t wanted) const {
    return preferences_.segment_bytes > 0 ? preferences_.segment_bytes : wanted;
  }

  /// Builds the schedule unless a recent call had it. It lasts until the next call. `routing` must not be stepped.
  const Schedule& schedule(const Call& call, std::uint32_t segment_bytes, const Routing& routing);

 private:
  struct Entry {
    Program program;
    std::uint32_t segment_bytes;
    const links::Plan* plan;
    std::vector<std::uint64_t> lengths;
  };

  [[nodiscard]] Preferences preferences_for(const Signature& signature) const;

  const Layout& layout_;
  Rank me_;
  CostModel model_;
  Preferences preferences_;
  std::list<Entry> entries_;  // Latest first.
};

}  // namespace tutti::cuda
