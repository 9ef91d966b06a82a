// One rank's share of a job: all that its ranks agree once, at the start, and the engine.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "communicator/group.hpp"
#include "communicator/settings.hpp"
#include "engine/exchange.hpp"
#include "tutti/fabric.hpp"

namespace tutti {

/// Tells the user, on the standard error stream.
void say(const std::string& text);

class Runtime {
 public:
  struct Conditions {
    /// Several threads may be in calls at once.
    bool concurrent = false;
    /// The front end's own findings, in the low four bits. `flags()` gives those that any rank has.
    std::uint8_t flags = 0;
  };

  /// Collective over the fabric, which must outlive this. If it throws, it does so on every rank.
  Runtime(Fabric& fabric, Settings settings, Conditions conditions);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const CostModel& model() const { return model_; }
  [[nodiscard]] std::uint8_t flags() const { return flags_; }
  /// Whether every rank's helper may use the network, which calls that outlast their start need if they span nodes.
  [[nodiscard]] bool offloads_network() const { return (flags_ & kSerialFabric) == 0; }
  /// Whether cores were asked for and some node has none to spare.
  [[nodiscard]] bool lacks_spare_cores() const { return lacks_spare_cores_; }
  /// If not empty, why some rank could not share memory. Every rank then counts as a node of its own.
  [[nodiscard]] const std::string& memory_problem() const { return memory_problem_; }

  [[nodiscard]] const std::shared_ptr<Group>& world() const { return world_; }
  /// The group of these processes, in this order. A recent one is reused, with its schedules.
  std::shared_ptr<Group> group(std::vector<Process> processes);

  Engine& engine() { return *engine_; }
  DeskRegister& desks() { return desks_; }
  /// Null if the rank is alone on its node.
  [[nodiscard]] NodeMemory* memory() const { return memory_.get(); }
  /// For members that are all on this node.
  [[nodiscard]] std::vector<int> local_indices(const Members& members) const;

  /// Turns the engine until `done`, so that peers that still wait get their answers.
  void linger(const std::function<bool()>& done);

 private:
  static constexpr std::uint8_t kSerialFabric = 1 << 4;

  [[nodiscard]] RankArea& area_of(Process process) const { return memory_->area(local_indices_[process]); }
  HelperStyle helper_style(Fabric& fabric, const CpuSet& taken);

  Settings settings_;
  Process self_;
  std::uint8_t flags_ = 0;
  bool lacks_spare_cores_ = false;
  std::string memory_problem_;
  std::vector<Place> places_;
  std::vector<std::uint16_t> local_indices_;
  CostModel model_;
  std::shared_ptr<NodeMemory> memory_;
  DeskRegister desks_;
  std::unique_ptr<Engine> engine_;
  std::shared_ptr<Group> world_;
  std::mutex groups_lock_;
  std::deque<std::shared_ptr<Group>> recent_groups_;
};

}  // namespace tutti
