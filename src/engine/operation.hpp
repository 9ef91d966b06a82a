// One run of a schedule.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "engine/buffers.hpp"
#include "engine/context.hpp"
#include "engine/offer_tuner.hpp"
#include "engine/watch.hpp"
#include "transport/buffer_pool.hpp"
#include "transport/offer.hpp"

namespace tutti {

class Operation;
class Shortcut;

/// A step's progress. Counts are in segments.
struct Cursor {
  /// One segment of a step's result, or of a message on its way.
  struct Held {
    const std::byte* data = nullptr;
    BufferPool::Buffer buffer;
    std::uint32_t lease = 0;
    std::uint32_t readers_left = 0;
    std::uint32_t read_nanoseconds = 0;
    bool timed = false;
    bool complete = false;  // For a direct transfer.
  };
  /// The part that starts at zero in each run.
  struct Progress {
    std::uint32_t ready = 0;    ///< Their dependencies are met.
    std::uint32_t met = 0;      ///< The dependencies known to allow one more.
    std::uint32_t started = 0;  ///< Handed to a direct transport, or arrived from another.
    std::uint32_t done = 0;
    std::uint32_t freed = 0;    ///< Their memory is no longer held.
    std::uint32_t granted = 0;  ///< The sender has credit for them.
    std::uint16_t channel = 0;
    bool queued = false, starved = false;
    bool asked = false;    ///< The peers have been asked whether they have started.
    bool splits = false;   ///< The next segment may go to only some of the peers.
    bool offered = false;  ///< There is an offer, which the receiver has yet to answer.
  };

  Operation* operation;
  const Step* step;
  Transport* transport;  ///< Null for a step with no peers.
  bool direct;
  bool cold;  ///< It reads the caller's input, in a call that only moves data, and enough to fill the caches.
  std::uint8_t priority;
  std::uint32_t window;
  Held* ring;
  Progress at;
  Cursor* next;  ///< In the queue that holds it.
  Offer offer;

  [[nodiscard]] Held& held(std::uint32_t segment) const { return ring[segment & (window - 1)]; }
  [[nodiscard]] bool is_finished() const { return at.done == step->segments; }
};

/// A receiver, as its sender sees it.
struct Outlet {
  std::uint32_t sent = 0;
  std::uint32_t credit = 0;  ///< It has room for the segments below this.
  std::uint16_t channel = 0;
  bool started = false;  ///< It is known to be in the call.
};

/// May be started again once it is over. Its tables are kept, so running the same schedule again allocates nothing.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  Context* context = nullptr;
  Envelope envelope{};
  std::shared_ptr<const Schedule> schedule;
  Buffers buffers;
  /// If set, the schedule is only a prelude. When that is done, this is called once, under the engine's lock, to set
  /// the schedule and the buffers with which the operation goes on. It may find that the ranks disagree.
  std::function<std::optional<Dispute>(Operation&)> sequel;
  /// If set at the start, it has the operation in place of a schedule, until it lets it leave.
  Shortcut* shortcut = nullptr;
  /// Marks the tags of a prelude's notes.
  static constexpr std::uint32_t kPreludeTag = 1U << 31;

  /// Whether a note of the operation's call is for the schedule that has yet to start.
  [[nodiscard]] bool is_early(const Note& note) const {
    return shortcut != nullptr || (sequel && (note.tag & kPreludeTag) == 0);
  }
  /// Once true, the engine no longer touches the operation or its buffers.
  [[nodiscard]] bool is_over() const { return over_.load(std::memory_order_acquire); }
  /// Whether it ended because its context failed.
  [[nodiscard]] bool has_failed() const { return failed_; }

 private:
  friend class Engine;
  friend class Runner;

  /// A run that is being timed.
  struct Trial {
    OfferTuner* tuner = nullptr;
    bool offered = false;
    Watch::Clock::time_point since;
    bool leader_offered = false;
  };

  std::shared_ptr<const Schedule> laid_out_;  // The schedule that the tables are for.
  std::vector<Cursor> cursors_;
  std::vector<Cursor::Held> held_;
  std::vector<Outlet> outlets_;            // As schedule->peers.
  std::vector<Destination> destinations_;  // Likewise.
  std::uint32_t pending_ = 0;              // Unfinished steps, and notes that have yet to leave.
  bool streams_output_ = false;            // It would fill the caches.
  bool uses_network_ = false, failed_ = false, running_ = false;
  std::uint64_t offerable_bytes_ = 0;
  bool follows_leader_ = false;  // See OfferTuner.
  Trial trial_;
  std::function<void()> on_over_;
  Watch watch_;                        // For a caller that waits by testing.
  Watch::Clock::time_point launched_;  // If it is long and nobody has yet waited for it.
  std::size_t index_ = 0;              // In the engine's list of running operations.
  Operation* next_ = nullptr;          // In its bucket of the engine's table.
  std::atomic<bool> is_short_ = true;  // Its steps move little. A waiter reads this without the lock.
  std::atomic<bool> over_ = true;
};

}  // namespace tutti
