#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tutti/collectives.hpp"
#include "tutti/fabric.hpp"

namespace tutti {

/// Settings by the names of `tutti run`'s flags, as in {{"timeout", "60"}}. They override the TUTTI_ variables.
using SettingValues = std::map<std::string, std::string>;

/// A collective that goes on in the background. Its buffers are Tutti's until it is over. Destroying it waits for that.
class [[nodiscard]] TUTTI_API Request {
 public:
  /// One that is over.
  Request();
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  ~Request();

  /// Throws the collective's Error, if it has one.
  void wait();
  /// Whether it is over. Throws as `wait` does.
  bool test();
  /// Runs `callback` when the collective is over, well or badly, before `wait` returns: on the thread that ends it, or
  /// here if it has ended. The callback must not throw, or call Tutti other than by `has_failed`.
  void then(std::function<void()> callback);
  /// Whether it has ended badly. For its callbacks, or once it is over.
  [[nodiscard]] bool has_failed() const;
  /// Runs a persistent collective once more. It must be over.
  void start();
  /// Unless it is over, ends it with an Error. For a collective, that aborts its communicator.
  void abort();

 private:
  friend class Communicator;
  friend struct Family;
  struct State;
  struct Retire {
    void operator()(State* state) const;
  };

  std::unique_ptr<State, Retire> state_;
};

/// A group of ranks that make collective calls. Its own collectives block. One thread at a time may use it, and
/// different threads may use different communicators. Calls throw Error.
class TUTTI_API Communicator : public Collectives<Communicator, false> {
 public:
  /// Collective over the fabric. See mpi.hpp, ucx.hpp and threads.hpp for the usual ways to get one.
  explicit Communicator(std::shared_ptr<Fabric> fabric, const SettingValues& settings = {});
  Communicator(Communicator&& other) noexcept;
  Communicator& operator=(Communicator&& other) noexcept;
  ~Communicator();

  [[nodiscard]] Rank rank() const;
  [[nodiscard]] int size() const;

  using Collectives::allreduce;
  /// The total of one value from each rank.
  template <Reducible T>
  [[nodiscard]] T allreduce(T value, Op op = Op::sum) {
    allreduce(std::span(&value, 1), op);
    return value;
  }

  /// The collectives that return a Request.
  class Later : public Collectives<Later, true> {
   public:
    Request submit(const Description& call) { return communicator_.prepare(call, persistent_); }

   private:
    friend class Communicator;
    Later(Communicator& communicator, bool persistent) : communicator_(communicator), persistent_(persistent) {}

    Communicator& communicator_;
    bool persistent_;
  };
  /// As in `Request sum = comm.start().allreduce(in, out)`. Never waits for another rank. Across nodes, the collective
  /// moves in the background only if the fabric is thread-safe, and otherwise during calls to Tutti.
  Later start() { return {*this, false}; }
  /// The same, but it runs each time that Request::start is called.
  Later persistent() { return {*this, true}; }

  /// Messages between two ranks under one tag match in order, and must have the same length at both ends. They are
  /// independent of the collectives: a message that fails leaves the communicator usable.
  template <Buffer In>
    requires std::ranges::borrowed_range<In>
  Request start_send(In&& in, Rank to, int tag = 0) {
    const auto bytes = std::as_bytes(std::span(in));
    return start_message({const_cast<std::byte*>(bytes.data()), bytes.size()}, rank(), to, tag);
  }
  template <OutputFor Out>
  Request start_receive(Out&& out, Rank from, int tag = 0) {
    return start_message(std::as_writable_bytes(std::span(out)), from, rank(), tag);
  }
  /// May block until the message is received.
  template <Buffer In>
  void send(In&& in, Rank to, int tag = 0) {
    start_send(in, to, tag).wait();
  }
  template <OutputFor Out>
  void receive(Out&& out, Rank from, int tag = 0) {
    start_receive(out, from, tag).wait();
  }
  /// A rank whose next message under this tag is on its way, if there is one. Empty messages are not seen.
  [[nodiscard]] std::optional<Rank> probe(int tag = 0);

  /// Ends the collectives that are running, on every rank, with an Error. All later ones fail too.
  void abort();
  /// This rank's `timeout` setting, in seconds, which all communicators of one origin share. None if zero.
  [[nodiscard]] double timeout() const;
  void set_timeout(double seconds);

  /// Collective. The ranks that give the same colour, in the order of their keys and then of their ranks.
  [[nodiscard]] Communicator split(int colour, int key = 0);
  /// Collective, but needs no messages. The same ranks, with calls that are independent of this one's.
  [[nodiscard]] Communicator duplicate();

  /// Collective. A duplicate that follows the routes in these files from `tutti plan`, and no others. The plans' ranks
  /// are this communicator's, and its rank 0 reads the files. The setting "plan" does the same for a whole job.
  [[nodiscard]] Communicator with_plans(const std::vector<std::string>& files);

  /// Runs a call whose element type is known only at run time.
  void submit(const Description& call);

  /// For Tutti's own front ends.
  struct State;
  explicit Communicator(std::unique_ptr<State> state);
  State& state() { return *state_; }

 private:
  Request prepare(const Description& call, bool persistent);
  Request start_message(std::span<std::byte> data, Rank from, Rank to, int tag);

  std::unique_ptr<State> state_;
};

}  // namespace tutti
