// A process's GPU, in a job of several processes. The ranks of a call first agree whether all of them can run it on
// their GPUs. If one cannot, the call is the host's, and each rank stages its own buffers.
#pragma once

#include <optional>

#include "communicator/team.hpp"
#include "cuda/repertoire.hpp"

namespace tutti::cuda {

/// Where one rank's buffers lie in a call.
struct Residence {
  /// Whether all are dense and on one GPU, as they also are if there are none.
  bool suits = true;
  std::optional<int> ordinal;
};

/// A communicator.
struct Party {
  Team& team;
  const Group& group;
  std::uint64_t id;
  Repertoire& repertoire;
};

class Station {
 public:
  /// The fabric is the station's alone. All ranks say the same about whether it `takes_device_memory`. `warn` is told
  /// why the GPU or a peer's memory cannot be used.
  Station(Runtime& runtime, Fabric& fabric, bool takes_device_memory, void (*warn)(const std::string&));
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;
  /// Every station of the job must have unmapped first.
  ~Station();

  /// Shorter calls are staged, which takes no agreement.
  static bool may_run(const Signature& signature);
  /// Collective, for a call that `may_run`. Returns false, on every rank, if the host must run it.
  bool run(const Party& party, const Call& call, const Buffers& buffers, Residence residence);

  /// Lets go of the peers' pools.
  void unmap();

 private:
  struct Equipment;
  struct Alarm {
    std::uint64_t party;
    char text[248];
  };

  bool is_equipped_for(Residence residence);
  void retire_if_reset();
  /// Collective. Returns whether every rank has mapped the pools of its node.
  bool meet(const Party& party);
  [[nodiscard]] bool has_mapped_all(const Members& members) const;
  /// Collective. Returns whether it worked.
  bool lay_out(const Party& party, const Call& call, bool maps);
  void execute(const Party& party, const Call& call, const Buffers& buffers);
  bool advance(const Party& party);
  void give_up(const Party& party, const Error& error);

  Runtime& runtime_;
  Fabric& fabric_;
  bool takes_device_memory_;
  void (*warn_)(const std::string&);
  /// Held throughout a call, and never waited for: threads may call in different orders on different ranks.
  std::mutex busy_;
  std::unique_ptr<Equipment> equipment_;
  bool is_retired_ = false;
  Alarm heard_{}, raised_{};
  bool listens_ = false, raises_ = false;
};

}  // namespace tutti::cuda
