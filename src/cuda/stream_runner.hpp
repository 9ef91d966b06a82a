// Runs one rank's schedule on a GPU. A step is queued as soon as its inputs are, behind their events, so the host never
// waits for the device.
//
// Messages are pulled. Where it is safe, a send *lends* the memory in which its data lies and a receive *borrows* that,
// so that a fold reads its peers' buffers in place. This is what makes the direct allreduce one-shot and the
// partitioned one two-shot.
#pragma once

#include "cuda/pipe.hpp"
#include "engine/buffers.hpp"

namespace tutti::cuda {

/// Whether the kernels have the schedule's type, and room for its folds.
bool has_kernels_for(const Schedule& schedule);

class StreamRunner {
 public:
  /// Touches no device. `pipes` are as schedule.peers. All arguments but the arena must last until the run is over.
  void lay_out(const Schedule& schedule, std::span<Pipe* const> pipes, Lane& lane, Arena& arena);
  /// The buffers hold the call's input from the lane's latest moment. They must be dense.
  void start(const Buffers& buffers, Encoding wire);

  /// Queues what can go in the lanes' open rounds, and says whether anything happened. The caller closes the rounds.
  bool advance();
  /// Whether every step is queued and all that was offered has been released.
  [[nodiscard]] bool is_over() const { return active_.empty(); }
  /// Once it is over and the rounds are closed: makes the lane wait for all that still uses this rank's memory.
  void finish();

 private:
  struct Held {
    Segment segment;
    std::uint32_t readers_left = 0;
    std::vector<Moment> reads;
  };
  struct Cursor {
    const Step* step;
    Lane* lane;  ///< Null for a step that lends or borrows, and so has no work.
    Arena::Ring ring;
    std::uint32_t done, freed;
    std::vector<Moment> moments;  ///< Of each segment that is done.
    std::array<Held, kWindow> slots;

    Held& held(std::uint32_t segment) { return slots[segment % kWindow]; }
  };

  [[nodiscard]] std::span<Pipe* const> pipes_of(const Step& step) const {
    return pipes_.subspan(step.peers.first, step.peers.count);
  }
  [[nodiscard]] bool can_lend(const Step& step) const;

  bool is_ready(Cursor& cursor);
  void run_segment(Cursor& cursor);
  Segment locate(const Value& value, std::uint32_t segment);
  Label produce(const Cursor& cursor, std::byte* out);
  [[nodiscard]] std::uint64_t stored_bytes(Encoding encoding, Label label, std::uint64_t run_bytes,
                                           std::uint32_t segment) const;
  bool reclaim(Cursor& cursor);
  void note_read(const Value& value, std::uint32_t segment, std::span<const Moment> reads);
  void free_segment(Cursor& cursor);

  const Schedule* schedule_ = nullptr;
  std::span<Pipe* const> pipes_;
  Lane* lane_ = nullptr;
  Buffers buffers_;
  Encoding wire_{};
  Moment start_;
  std::vector<Cursor> cursors_;
  std::vector<StepIndex> active_;
  std::vector<Moment> inputs_;  // What the next segment of the cursor at hand must follow.
  std::vector<Moment> ends_;
  std::vector<Term> terms_;
};

}  // namespace tutti::cuda
