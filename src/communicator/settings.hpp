// Every setting. Each is one row of a table, which gives its flag, its TUTTI_ variable, its help and its manual entry.
#pragma once

#include <bitset>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "algorithms/selector.hpp"
#include "communicator/compression.hpp"

namespace tutti {

struct Settings {
  bool report = false;
  std::bitset<kCollectives> disabled;
  Preferences preferences;
  Compression compression;
  /// Whose leaders hand a short allreduce to the host MPI.
  std::optional<Level> host_allreduce;
  std::string profile;
  std::vector<std::string> plan_files;
  /// Where to pretend that the ranks run, repeated as often as needed.
  std::vector<Place> node_map;
  double timeout_seconds = 0;
  bool offload = false;
  int offload_cores = 0;
  /// See Manners.
  std::optional<bool> single_copy;
  bool gpu = false;
  std::uint64_t gpu_pool_bytes = 128 << 20;
  /// Whether the host MPI takes device pointers. By default it is asked.
  std::optional<bool> gpu_aware_host;
  /// The text of each setting that was given, by name.
  std::map<std::string, std::string> given;

  [[nodiscard]] bool offloads() const { return offload || offload_cores > 0; }

  /// Throws Error::Kind::argument on an unknown name or a bad value, and offers the nearest right one.
  void set(std::string_view name, std::string_view value);
  static Settings from_environment(const std::map<std::string, std::string>& overrides = {});
};

struct Setting {
  std::string_view name;
  std::string_view value;  ///< What a value looks like. Empty for a switch.
  std::string_view help;
  void (*apply)(Settings& settings, std::string_view value);

  /// As in TUTTI_NODE_MAP for "node-map".
  [[nodiscard]] std::string variable() const;
};

std::span<const Setting> setting_table();

/// Reads "4096", "64K", "4MiB" or "1g", in powers of 1024. Throws Error::Kind::argument.
std::uint64_t parse_bytes(std::string_view text);
/// Throws Error::Kind::argument.
Collective parse_collective(std::string_view text);

}  // namespace tutti
