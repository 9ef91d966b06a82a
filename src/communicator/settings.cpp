#include "communicator/settings.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

#include "links/refuse.hpp"
#include "tutti/error.hpp"

namespace tutti {
namespace {

using links::refuse;

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlanks)));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find(separator, at), text.size());
    parts.push_back(trim(text.substr(at, end - at)));
    at = end + 1;
  }
  return parts;
}

std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a)
    for (std::size_t j = 0, diagonal = row[0]++; j < b.size(); ++j)
      diagonal = std::exchange(row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter == b[j] ? 0 : 1)}));
  return row.back();
}

/// The index of `text` among `names`.
std::size_t pick(std::string_view what, std::string_view text, const std::vector<std::string>& names) {
  const std::string wanted = lower(text.substr(0, 100));
  const auto nearest = std::min_element(names.begin(), names.end(), [&](const auto& a, const auto& b) {
    return edits_between(wanted, lower(a)) < edits_between(wanted, lower(b));
  });
  if (lower(*nearest) != wanted) refuse("there is no {} '{}'; did you mean '{}'?", what, text, *nearest);
  return nearest - names.begin();
}

template <class Number>
Number number(std::string_view text, Number least, Number most) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(least <= value && value <= most))
    refuse("'{}' is not a number from {} to {}", text, least, most);
  return value;
}

bool flag(std::string_view text) {
  return pick("switch position", text, {"0", "1", "off", "on", "no", "yes", "false", "true"}) % 2 == 1;
}

Shape shape(std::string_view text) {
  std::vector<std::string> names;
  for (const Shape known : all_shapes()) names.push_back(name_of(known));
  return all_shapes()[pick("shape", text, names)];
}

std::bitset<kCollectives> collectives(std::string_view list, bool (*allowed)(Collective)) {
  std::bitset<kCollectives> set;
  for (const std::string_view name : split(list, ',')) {
    if (lower(name) == "all") return set.set();
    const Collective collective = parse_collective(name);
    if (allowed != nullptr && !allowed(collective)) refuse("this does not apply to {}", name_of(collective));
    set.set(static_cast<int>(collective));
  }
  return set;
}

void set_format(Settings& settings, std::string_view text) {
  const std::size_t index = pick("format", text, {kFormatNames.begin(), kFormatNames.end()});
  settings.compression.format = encoding_of(static_cast<Format>(index));
}

void set_host_allreduce(Settings& settings, std::string_view text) {
  settings.host_allreduce = pick("kind of leader", text, {"node", "socket"}) == 0 ? Level::node : Level::socket;
}

void set_algorithms(Settings& settings, std::string_view list) {
  settings.preferences.algorithm = {};
  for (const std::string_view entry : split(list, ',')) {
    const auto sides = split(entry, '=');
    if (sides.size() != 2) refuse("'{}' does not look like allreduce=dpml", entry);
    const Collective collective = parse_collective(sides[0]);
    std::vector<std::string> names;
    for (const Algorithm& algorithm : algorithms())
      if (algorithm.serves(collective)) names.emplace_back(algorithm.name);
    settings.preferences.algorithm[static_cast<int>(collective)] =
        names[pick(fmt::format("{} algorithm", name_of(collective)), sides[1], names)];
  }
}

void set_node_shapes(Settings& settings, std::string_view list) {
  const auto names = split(list, ',');
  if (names.size() != 1 && names.size() != 3) refuse("give one shape, or one each for cache, socket and node");
  NodeShapes& shapes = settings.preferences.inside.emplace();
  for (std::size_t level = 0; level < shapes.size(); ++level) shapes[level] = shape(names[level % names.size()]);
}

void set_node_map(Settings& settings, std::string_view list) {
  settings.node_map.clear();
  for (const std::string_view entry : split(list, ',')) {
    auto parts = split(entry, '.');
    if (parts.size() > 3) refuse("'{}' does not look like NODE or NODE.SOCKET.CACHE", entry);
    parts.resize(3, "0");
    const auto index = [&](int part) { return number<std::uint16_t>(parts[part], 0, Place::kUnbound - 1); };
    settings.node_map.push_back({index(0), index(1), index(2)});
  }
}

void set_segment(Settings& settings, std::string_view text) {
  const std::uint64_t bytes = parse_bytes(text);
  if (bytes < 64 || bytes > kMaxSegmentBytes) refuse("'{}' is not from 64 bytes to 64K", text);
  settings.preferences.segment_bytes = static_cast<std::uint32_t>(bytes);
}

void set_gpu_pool(Settings& settings, std::string_view text) {
  settings.gpu_pool_bytes = parse_bytes(text);
  if (settings.gpu_pool_bytes < 1 << 20) refuse("'{}' is less than 1M", text);
}

void set_plans(Settings& settings, std::string_view list) {
  settings.plan_files.clear();
  for (const std::string_view file : split(list, ','))
    if (!file.empty()) settings.plan_files.emplace_back(file);
}

constexpr Setting kTable[] = {
    {"report", "", "At exit, print the calls, bytes and time of each collective, and what went to the host MPI and why",
     [](Settings& s, std::string_view text) { s.report = flag(text); }},
    {"disable", "COLLECTIVE,...", "Leave these collectives, or all, to the host MPI",
     [](Settings& s, std::string_view text) { s.disabled = collectives(text, nullptr); }},
    {"compress", "FORMAT", "Send floating-point data between nodes as fp32, bf16, fp16, fp8 or int8; or none",
     set_format},
    {"max-error", "FRACTION", "Compress with the narrowest format whose error bound is at most this",
     [](Settings& s, std::string_view text) { s.compression.max_error = number(text, 0.0, 1.0); }},
    {"compress-only", "COLLECTIVE,...",
     "Compress just these collectives, or all; bcast is compressed only if this names it",
     [](Settings& s, std::string_view text) { s.compression.collectives = collectives(text, is_compressible); }},
    {"compress-inside", "", "Compress between the ranks of one node too",
     [](Settings& s, std::string_view text) { s.compression.inside = flag(text); }},
    {"timeout", "SECONDS", "End a call that has waited this long with an error that names the missing ranks",
     [](Settings& s, std::string_view text) { s.timeout_seconds = number(text, 0.0, 1e9); }},
    {"offload", "", "Run non-blocking collectives in the background across nodes too; raises MPI's thread level",
     [](Settings& s, std::string_view text) { s.offload = flag(text); }},
    {"offload-cores", "N", "Offload, with the helper threads on N cores of each node that no rank is bound to",
     [](Settings& s, std::string_view text) {
       s.offload_cores = number(text, 0, 4096);
       s.preferences.offloaded = s.offload_cores > 0;
     }},
    {"host-allreduce", "LEADERS",
     "Hand the node or socket leaders' step of a short allreduce to the host MPI, which may reduce in the network",
     set_host_allreduce},
    {"gpu", "", "Run collectives on CUDA buffers with Tutti's kernels and copies; the host MPI need not know CUDA",
     [](Settings& s, std::string_view text) { s.gpu = flag(text); }},
    {"gpu-pool", "BYTES", "The GPU memory that each rank sets aside for data on its way; 128M by default",
     set_gpu_pool},
    {"gpu-aware-host", "", "With --gpu, say whether the host MPI takes CUDA pointers, instead of asking it",
     [](Settings& s, std::string_view text) { s.gpu_aware_host = flag(text); }},
    {"profile", "FILE",
     "Take the machine's rates from a file that `tutti tune` wrote, instead of measuring at start-up",
     [](Settings& s, std::string_view text) { s.profile = text; }},
    {"plan", "FILE,...", "Follow the routes in these files from `tutti plan`, one for each collective and root",
     set_plans},
    {"plan-from", "BYTES", "Follow a plan only in calls whose blocks are this long; the default is 32K",
     [](Settings& s, std::string_view text) { s.preferences.plan_from_bytes = parse_bytes(text); }},
    {"plan-stepped", "", "Follow plans with a barrier after each step, as Gossip's synchronous executor does",
     [](Settings& s, std::string_view text) { s.preferences.routing.stepped = flag(text); }},
    {"algorithm", "COLLECTIVE=NAME,...", "Force algorithms; `tutti explain` lists them", set_algorithms},
    {"leaders", "N", "Force the number of leaders on each node",
     [](Settings& s, std::string_view text) { s.preferences.leaders = number(text, 1, 4096); }},
    {"network-shape", "SHAPE", "Force the tree across nodes: flat, chain, binary, or 2-nomial to 64-nomial",
     [](Settings& s, std::string_view text) { s.preferences.network = shape(text); }},
    {"node-shapes", "SHAPE[,SHAPE,SHAPE]", "Force the trees within a cache, a socket and a node", set_node_shapes},
    {"segment", "BYTES", "Force the size of the segments in which data moves, from 64 to 64K", set_segment},
    {"single-copy", "",
     "Force on or off the copying of long blocks straight from their senders' memory, by process_vm_readv",
     [](Settings& s, std::string_view text) { s.single_copy = flag(text); }},
    {"node-map", "NODE[.SOCKET.CACHE],...", "For tests: pretend that rank i runs at entry i, the list repeating",
     set_node_map},
};

std::vector<std::string> names_by(std::string (*name)(const Setting&)) {
  std::vector<std::string> names;
  for (const Setting& setting : kTable) names.push_back(name(setting));
  return names;
}

}  // namespace

std::span<const Setting> setting_table() { return kTable; }

std::string Setting::variable() const {
  std::string text = "TUTTI_";
  for (const char c : name) text += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return text;
}

void Settings::set(std::string_view name, std::string_view value) {
  const Setting& setting =
      kTable[pick("setting", name, names_by([](const Setting& s) { return std::string(s.name); }))];
  try {
    setting.apply(*this, trim(value));
  } catch (const Error& error) {
    refuse("--{} ({}): {}", setting.name, setting.variable(), error.what());
  }
  given[std::string(setting.name)] = trim(value);
}

Settings Settings::from_environment(const std::map<std::string, std::string>& overrides) {
  Settings settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry, name = text.substr(0, text.find('='));
    if (!name.starts_with("TUTTI_") || name == text) continue;
    const Setting& setting = kTable[pick("variable", name, names_by([](const Setting& s) { return s.variable(); }))];
    if (const auto value = trim(text.substr(name.size() + 1)); !value.empty()) settings.set(setting.name, value);
  }
  for (const auto& [name, value] : overrides) settings.set(name, value);
  return settings;
}

std::uint64_t parse_bytes(std::string_view text) {
  text = trim(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const std::string unit = lower(trim(text.substr(digits.size())));
  const std::size_t prefix = unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(prefix == std::string::npos ? 0 : 1);
  if (digits.empty() || !(rest.empty() || rest == "b" || (rest == "ib" && prefix != std::string::npos)))
    refuse("'{}' is not a size such as 512, 64K or 4M", text);
  const int shift = 10 * static_cast<int>(prefix + 1);
  return number<std::uint64_t>(digits, 0, std::uint64_t{1} << (44 - shift)) << shift;
}

Collective parse_collective(std::string_view text) {
  std::vector<std::string> names(kCollectives);
  for (int i = 0; i < kCollectives; ++i) names[i] = name_of(static_cast<Collective>(i));
  if (lower(text).starts_with("mpi_")) text.remove_prefix(4);
  return static_cast<Collective>(pick("collective", text, names));
}

}  // namespace tutti
