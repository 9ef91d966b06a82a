// A communicator as the front ends see it: it takes calls in bytes, and picks their path.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "communicator/runtime.hpp"
#include "communicator/short_path.hpp"

namespace tutti {

/// One thread at a time makes calls. A call throws Failure if the team has failed, then or earlier.
class Team {
 public:
  /// Needs no messages. All ranks give the same `id`, which no other team of the job has.
  Team(Runtime& runtime, std::uint64_t id, std::shared_ptr<Group> group);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  [[nodiscard]] Rank rank() const { return context_.members().me; }
  [[nodiscard]] int size() const { return context_.members().size(); }

  /// Runs a blocking call, whose collective is `kind`.
  template <Collective kind>
  [[gnu::always_inline]] void run(const Call& call, const Buffers& buffers) {
    const bool moves_nothing = kind != Collective::barrier && !has_private_lengths(kind) && call.signature.bytes == 0;
    if (!short_path_ || !short_path_->takes<kind>(call) || moves_nothing || context_.has_failed()) [[unlikely]]
      return run_general(Call(call), Buffers(buffers),
                         moves_nothing);  // Copies, so that the originals stay in registers.
    context_.begin(call.signature);
    if (const Call* rest = short_path_->run<kind>(call, buffers)) [[unlikely]]
      run_schedule(*rest, Buffers(buffers));
    context_.end();
  }

  /// The same for any collective.
  void run(const Call& call, const Buffers& buffers);

  /// Records a call that the front end leaves to its host, so that a rank that makes another is found out.
  void skip(Collective collective, Rank root);

 private:
  void run_general(const Call& call, const Buffers& buffers, bool moves_nothing);
  void run_schedule(const Call& call, const Buffers& buffers);
  void end_call();
  void take_seat();

  Context context_;
  std::optional<ShortPath> short_path_;
  Runtime& runtime_;
  std::shared_ptr<Group> group_;

  /// The latest few calls, ready to run again.
  struct Recent {
    std::shared_ptr<const Program> program;
    std::unique_ptr<Operation> operation;
  };
  std::array<Recent, 4> recent_;
  unsigned next_recent_ = 0;
};

}  // namespace tutti
