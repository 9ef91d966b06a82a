// A communicator as the front ends see it: it takes calls in bytes, and picks their path.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "communicator/cells.hpp"
#include "communicator/manifest.hpp"
#include "communicator/runtime.hpp"
#include "communicator/short_queue.hpp"

namespace tutti {

class Team;

/// A non-blocking or persistent call. It may be prepared again once it is over, and keeps its tables for that.
class Pending {
 public:
  /// Starts the call as the next of its team. Never waits for another rank.
  void start();
  [[nodiscard]] bool is_over() const { return operation_->is_over(); }
  [[nodiscard]] bool has_failed() const { return operation_->has_failed(); }
  bool test();
  void wait();
  /// See Engine::then.
  bool then(std::function<void()>& callback);
  /// Once it is over. Throws Failure if it failed.
  void check() const;
  /// Aborts its team.
  void abort();
  /// See Engine::hail.
  void hail();
  /// Lets go of the team.
  void clear();

 private:
  friend class Team;

  void find_schedule();

  std::shared_ptr<Team> team_;
  std::shared_ptr<Group> group_;  // Whose program it is.
  std::shared_ptr<const Program> program_;
  std::unique_ptr<Manifest> manifest_;  // In place of the program, if the call needs one.
  std::unique_ptr<QueuedCall> operation_ = std::make_unique<QueuedCall>();
  ShortQueue* queue_ = nullptr;  // If it was last started there.
};

/// One thread at a time makes calls. A call throws Failure if the team has failed, then or earlier.
class Team : public std::enable_shared_from_this<Team> {
 public:
  /// Needs no messages. All ranks give the same `id`, which no other team of the job has. It fails with its `parent`,
  /// and the reverse.
  Team(Runtime& runtime, std::uint64_t id, std::shared_ptr<Group> group, Team* parent = nullptr);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  [[nodiscard]] Rank rank() const { return context_.members().me; }
  [[nodiscard]] int size() const { return context_.members().size(); }

  [[nodiscard]] bool spans_nodes() const { return context_.members().spans_nodes(); }

  /// Runs a blocking call, whose collective is `kind` and which is not compressed.
  template <Collective kind>
  [[gnu::always_inline]] void run(const Call& call, const Buffers& buffers) {
    const bool moves_nothing = is_empty(kind, call.signature.bytes);
    if (!short_path_ || call.signature.bytes >= short_path_->limit(kind) || moves_nothing || context_.has_failed())
        [[unlikely]]
      return run_general(Call(call), Buffers(buffers),
                         moves_nothing);  // Copies, so that the originals stay in registers.
    context_.begin(call.signature);
    short_path_->exchange().enter(context_.sequence(), context_.digest());
    if (const Call* rest = short_path_->run<kind>(call, buffers)) [[unlikely]]
      run_schedule(*rest, Buffers(buffers));
    context_.end();
  }

  /// The same for any call.
  void run(const Call& call, const Buffers& buffers);

  /// Whether calls can go on while the caller is elsewhere.
  [[nodiscard]] bool has_background() const { return !spans_nodes() || runtime_.offloads_network(); }
  /// Makes ready a non-blocking call, which must be started next, or a persistent one. The buffers' tables must last as
  /// long as it does. Needs a team that a shared_ptr owns.
  void prepare(Pending& pending, const Call& call, const Buffers& buffers);

  /// Fails the team on every rank, which ends the calls that are running.
  void abort();
  /// Throws Failure if it has failed.
  void check() const {
    if (context_.has_failed()) throw Failure{context_.dispute()};
  }

  /// Records a call that the front end leaves to its host, so that a rank that makes another is found out.
  void skip(Collective collective, Rank root);

 private:
  friend class Pending;

  static constexpr bool is_empty(Collective kind, std::uint64_t bytes) {
    return kind != Collective::barrier && !has_private_lengths(kind) && bytes == 0;
  }

  void run_general(const Call& call, const Buffers& buffers, bool moves_nothing);
  void run_schedule(const Call& call, const Buffers& buffers);
  void run_in_cells(const Call& call, const Buffers& buffers);
  void run_with_manifest(const Call& call, const Buffers& buffers);
  /// Runs the operation to its end. If it fails, it is taken away.
  void complete(std::unique_ptr<Operation>& operation);
  [[nodiscard]] std::unique_ptr<Manifest> make_manifest() const;
  bool has_cells();
  void end_call();
  void take_seat();
  [[nodiscard]] std::uint64_t queue_id() const;
  std::shared_ptr<Seat[]> find_board(std::uint64_t id, bool deep);
  void leave_missed_boards();
  [[nodiscard]] Exchange exchange_at(std::shared_ptr<Seat[]> board);
  /// Null unless the next call, which is not a blocking one, goes through the queue.
  ShortQueue* queue_for(const Signature& signature);

  Context context_;
  std::unique_ptr<ShortPath> short_path_;  // Apart, so that a team that never needs one is cheap to make.
  Runtime& runtime_;
  std::shared_ptr<Group> group_;

  std::array<Ready, 4> recent_;  // The latest few calls.
  unsigned next_recent_ = 0;
  std::optional<std::unique_ptr<Cells>> cells_;  // Null where they would not pay.
  std::unique_ptr<Manifest> manifest_;
  std::unique_ptr<Operation> manifest_operation_;
  std::optional<std::unique_ptr<ShortQueue>> queue_;  // Null if the team can have none.
  bool wants_seat_ = true;
};

}  // namespace tutti
