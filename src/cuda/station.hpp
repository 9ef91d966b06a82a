// A process's GPU, in a job of several processes. The ranks of a call first agree whether all of them can run it on
// their GPUs. If one cannot, the call is the host's, and each rank stages its own buffers.
#pragma once

#include <optional>

#include "communicator/team.hpp"
#include "cuda/lane.hpp"
#include "cuda/repertoire.hpp"

namespace tutti::cuda {

/// Where one rank's buffers lie in a call.
struct Residence {
  /// Whether all are dense and on one GPU, as they also are if there are none.
  bool suits = true;
  std::optional<int> ordinal;
  /// Queues work on the result, if the GPUs make it.
  std::function<void(Lane&)> epilogue{};
};

/// A communicator.
struct Party {
  Team& team;
  const Group& group;
  Repertoire& repertoire;
};

/// Turns the engine until `done`. Throws if the team fails first, or the timeout passes.
void await(Runtime& runtime, const Team& team, std::string_view what, const std::function<bool()>& done);

class Station {
 public:
  struct Habits {
    bool sends_device_memory = false;  ///< Whether the fabric takes it. All ranks say the same.
    Ordering ordering = Ordering::with_default;
  };

  /// The fabric is the station's alone. The user is told why the GPU or a peer's memory cannot be used.
  Station(Runtime& runtime, Fabric& fabric, Habits habits);
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;
  ~Station();

  /// Shorter calls are staged, which takes no agreement.
  static bool may_run(const Signature& signature);
  /// Collective, for a call that `may_run`. Returns false, on every rank, if the host must run it. A fault on a
  /// GPU aborts the team.
  bool run(const Party& party, const Call& call, const Buffers& buffers, const Residence& residence);

 private:
  struct Equipment;

  bool is_equipped_for(const Residence& residence);
  void abandon_equipment();
  /// Collective. Returns whether every rank has mapped the pools of its node.
  bool meet(const Party& party);
  [[nodiscard]] bool has_mapped_all(const Members& members) const;
  /// Collective. Returns whether it worked.
  bool lay_out(const Party& party, const Call& call, bool maps);
  void execute(const Party& party, const Call& call, const Buffers& buffers, const Residence& residence);
  bool advance();
  void give_up(Team& team);

  Runtime& runtime_;
  Fabric& fabric_;
  Habits habits_;
  /// Held throughout a call, and never waited for: threads may call in different orders on different ranks.
  std::mutex busy_;
  std::unique_ptr<Equipment> equipment_;
  bool is_retired_ = false;
};

}  // namespace tutti::cuda
