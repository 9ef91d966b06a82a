// Runs the operations of one rank. Blocking and non-blocking calls differ only in who turns it.
//
// The functions that a short call passes through are marked hot, here and in the layers around, so that the linker
// puts them side by side. After a switch between processes, each page of code costs a miss in the TLB.
#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>

#include "engine/helper.hpp"
#include "engine/runner.hpp"
#include "engine/shortcut.hpp"
#include "transport/shm_transport.hpp"

namespace tutti {

/// How a rank behaves while it waits.
struct Manners {
  /// There are more ranks than processors, so spinning only keeps a peer from running.
  bool crowded = false;
  /// A rank that waits for its node's leaders sleeps. If it only yielded, the kernel would take it for busy, and might
  /// leave all leaders on one processor. In a short call it yields for a while first.
  bool dozes = false;
  /// Several threads may be in the engine at once.
  bool concurrent = false;
  /// Buffers from this length on would not stay in the last-level cache.
  std::uint64_t cached_bytes = ~std::uint64_t{0};
  /// Whether readers take long messages from their senders' memory. By default, where that is found to be faster.
  std::optional<bool> single_copy;
  /// Whether to keep a WireTally.
  bool tallies_wire = false;
  double timeout_seconds = 0;  ///< None if zero.
  /// Keeps the program's own messages moving.
  std::function<void()> host_progress;
  /// Cleared while the program's peers may need that to happen without delay.
  std::shared_ptr<std::atomic<bool>> may_sleep = std::make_shared<std::atomic<bool>>(true);
  /// Whether a process is known to have ended.
  std::function<bool(Process)> has_died;
  HelperStyle helper;
};

class Engine final : private Transport::Listener {
 public:
  Engine(std::unique_ptr<ShmTransport> node, std::unique_ptr<DirectTransport> network, Manners manners);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// A context must be open from before its first call until all of its operations are over. It fails with its
  /// `parent`, and the reverse.
  void open(Context& context, Context* parent = nullptr);
  /// With `announce`, tells the peers, who may otherwise get no answer when they ask where this rank is.
  void close(Context& context, bool announce);
  void seat(Context& context, std::shared_ptr<Seat[]> board);

  /// Never waits for another rank. The operation is over at once if its context has failed.
  void start(Operation& operation);
  /// The same, for an operation that must go on while its caller is elsewhere. Starts the helper on first need.
  void launch(Operation& operation);
  /// Turns the engine a little, and says whether the operation is over.
  bool test(Operation& operation);
  /// Has `callback` run before the operation counts as over, on whichever thread ends it and outside the lock. If it
  /// is too late for that, returns false and leaves the callback.
  bool then(Operation& operation, std::function<void()>& callback);
  /// Turns the engine until the operation is over.
  void wait(Operation& operation);
  /// Comes before `wait` for an operation that was started on a shortcut: spins briefly on that alone.
  void hurry(Shortcut& shortcut, const Operation& operation);
  /// Keeps an operation that has failed, whose transfers may still complete.
  void bury(std::unique_ptr<Operation> operation);

  /// Makes sure that the peer of an operation with one send hears of it, even if the data must wait for a credit.
  void hail(Operation& operation);
  /// Whether a peer has sent anything for a call that has not started here.
  bool has_heard_of(std::uint64_t context, std::uint32_t sequence);
  double timeout() {
    const Guard guard(*this);
    return manners_.timeout_seconds;
  }
  void set_timeout(double seconds) {
    const Guard guard(*this);
    manners_.timeout_seconds = seconds;
  }

  /// Does a little work if there is any, and says whether there was. Without `network` it leaves alone the fabric and
  /// the operations that need it.
  bool turn(bool network);

  [[nodiscard]] unsigned moves() const { return runner_.moves(); }
  /// Lets the program's own messages move.
  void move_host();

  /// For the short path: see ShmTransport.
  std::optional<Lease> lend(std::size_t bytes, bool has_lock) {
    const Guard guard(*this, has_lock);
    return node_->lend(bytes);
  }
  [[nodiscard]] std::byte* address(Lease lease) const { return node_->address(lease); }
  void release(Lease lease, bool has_lock) {
    const Guard guard(*this, has_lock);
    node_->release(lease.word(), 0);
  }
  /// How often the short path looks for a peer's line before it turns the engine.
  [[nodiscard]] unsigned brief_spins() const { return brief_spins_; }

  /// Fails the context, here and on its other ranks.
  void fail(Context& context, const Dispute& dispute);

  /// After a wait: lets sends that lack a slot use the reserve, and if `split`, lets sends leave slow readers behind.
  void nudge(bool split);
  /// After a longer one: answers the peers' queries, and looks for a reason why the wait will never end. May fail the
  /// context. The last is for a wait outside the engine, on one peer, for as long as `unmet`.
  void patrol();
  void patrol(Operation& operation, Watch& watch);
  void patrol(Context& context, Rank peer, const std::function<bool()>& unmet, Watch& watch);

  WireTally wire_tally() {
    const Guard guard(*this);
    return runner_.wire_tally.value_or(WireTally());
  }

  [[nodiscard]] const Manners& manners() const { return manners_; }
  /// Whether any operation is running or has callbacks to run, and whether any thread is waiting.
  [[nodiscard]] bool is_busy() const {
    return busy_.load(std::memory_order_relaxed) || has_due_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool polls_network() const { return network_operations_.load(std::memory_order_relaxed) > 0; }
  [[nodiscard]] bool is_attended() const { return waiters_.load(std::memory_order_relaxed) > 0; }

 private:
  friend class Helper;
  friend class Waiter;

  /// A note for an operation that is not running.
  struct Early {
    Note note;
    const std::byte* data;
    std::uint32_t lease;
    bool timed;
    BufferPool::Buffer copy;
    Early* next;
  };
  struct Bucket {
    Operation* running = nullptr;
    Early *first = nullptr, *last = nullptr;
  };
  /// A note to be sent. The thread that has cause to may not be allowed on the network.
  struct Errand {
    Destination to;
    Note note;
    Dispute dispute;
  };
  using Awaited = std::function<std::vector<Rank>()>;
  struct Closed {
    std::uint64_t context = 0;
    std::uint32_t sequence = 0;
    std::optional<Dispute> verdict;  ///< If it had failed.
  };

  /// Takes the lock only if there can be another thread.
  class Guard {
   public:
    explicit Guard(Engine& engine, bool has_lock = false)
        : lock_(engine.manners_.concurrent && !has_lock ? &engine.lock_ : nullptr) {
      if (lock_ != nullptr) lock_->lock();
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      if (lock_ != nullptr) lock_->unlock();
    }

   private:
    SpinLock* lock_;
  };

  void arrived(const Parcel& parcel) override;
  void completed(Ticket ticket) override;

  Bucket& bucket_of(const Envelope& envelope);
  void start_locked(Operation& operation);
  /// Starts the schedule of an operation that is listed as running, and gives it the notes that came early.
  void run(Operation& operation);
  /// Goes on with an operation whose prelude is done, if there is one that this thread may run.
  bool start_sequel(bool network);
  bool turn_locked(bool network);
  bool poll_network() { return network_ && !network_fault_ && network_->poll(*this); }
  /// Runs `work` under the lock. If it throws, the running operations fail, and so do later ones that need the fabric.
  template <class Work>
  void guarding_network(const Work& work) {
    try {
      work();
    } catch (const std::exception& error) {
      lose_network(error);
    }
  }
  /// On the caller's thread, once an operation is over. A rank may never call again, so its verdict leaves now.
  void conclude(const Operation& operation);
  void deliver(Operation& operation, const Parcel& parcel);
  void settle(Operation& operation);
  void retire(Operation& operation);
  /// Removes the early notes of a bucket for which `take` returns true.
  template <class Take>
  void sift(Bucket& bucket, const Take& take);

  Operation* running_as(const Envelope& envelope);

  // In background.cpp.
  /// Whether every running operation is a long one that uses the network.
  bool is_bound_by_the_wire();
  void note_wait(Operation& operation);
  void enter_shortcut(Operation& operation);
  void leave_shortcut(Operation& operation);
  /// These return whether an operation has left.
  bool advance(Shortcut& shortcut);
  bool advance_shortcuts();
  void run_callbacks() {
    if (has_due_.load(std::memory_order_relaxed)) [[unlikely]]
      run_due_callbacks();
  }
  void run_due_callbacks();

  // In patrol.cpp.
  /// Acts on a note that no step takes. Returns false if a step may yet take it, or its call has yet to end here.
  bool is_spent(const Note& note, const std::byte* payload);
  bool is_spent_without_context(const Note& note);
  void fail_locked(Context& context, const Dispute& dispute, bool tell_others);
  /// Ends the operations whose contexts have failed, as far as this thread may.
  void end_failed();
  void lose_network(const std::exception& why);
  void fail_for_network(Operation& operation);
  Transport& transport_to(Process process);
  void tell(const Context& context, Rank peer, Note::Kind kind, const Envelope& envelope, const Dispute& dispute);
  void spread_verdict(const Context& context, bool found_here);
  void tell_verdict(const Context& context, Rank peer);
  void run_errands(bool network);
  void review();
  template <class Look>
  void go_round(const Look& look);
  void investigate(Context& context, const Envelope& envelope, const Awaited& awaited, Watch& watch);
  void look_for_the_gone(Context& context, const Envelope& envelope, const Awaited& awaited, bool long_quiet);
  void look_for_the_unreached(Operation& operation, const Watch& watch);
  void time_out_if_due(Context& context, const Envelope& envelope, Rank awaited, const Watch& watch);

  std::unique_ptr<ShmTransport> node_;
  std::unique_ptr<DirectTransport> network_;
  Manners manners_;
  /// Before a waiter does anything slower: about as long as the transfer of a segment.
  const unsigned quick_looks_ = std::clamp(relaxations_in(4000), 128U, 512U);
  const unsigned brief_spins_ = manners_.crowded ? 0 : relaxations_in(3000);
  SpinLock lock_;
  Runner runner_;
  std::vector<Bucket> buckets_;
  std::vector<Operation*> running_;
  std::vector<Shortcut*> shortcuts_;         // Those that have operations.
  std::atomic<int> network_operations_ = 0;  // Changes under the lock.
  bool on_network_ = true;                   // Whether the thread that has the lock may use the fabric.
  bool has_unended_ = false;
  std::optional<Dispute> network_fault_;
  std::size_t early_notes_ = 0;
  bool sequels_due_ = false;
  std::vector<std::unique_ptr<Early>> early_store_;
  std::vector<Early*> unused_early_;
  std::unordered_map<std::uint64_t, Context*> contexts_;
  std::array<Closed, 64> closed_{};
  unsigned next_closed_ = 0;
  std::vector<Errand> errands_;
  std::vector<std::unique_ptr<Operation>> buried_;
  std::vector<Operation*> due_;  // Over but for their callbacks.
  std::atomic<bool> has_due_ = false, busy_ = false, waits_at_once_ = false;
  std::atomic<int> waiters_ = 0;
  std::atomic<Helper*> helper_ = nullptr;
  std::unique_ptr<Helper> owned_helper_;  // Last, so that it stops first.
};

template <class Take>
void Engine::sift(Bucket& bucket, const Take& take) {
  Early* note = std::exchange(bucket.first, nullptr);
  while (note != nullptr) {
    Early& early = *std::exchange(note, note->next);
    early.next = nullptr;
    if (take(early)) {
      early.copy.reset();
      unused_early_.push_back(&early);
      --early_notes_;
    } else {
      (bucket.first == nullptr ? bucket.first : bucket.last->next) = &early;
      bucket.last = &early;
    }
  }
}

}  // namespace tutti
