#include "cli/bench/command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "cli/bench/timing.hpp"
#include "cli/output.hpp"
#include "cli/words.hpp"
#include "communicator/census.hpp"
#include "links/refuse.hpp"
#include "tutti/error.hpp"

namespace tutti::cli {
namespace {

using links::refuse;

/// MPI's counts and displacements are ints.
constexpr std::uint64_t kMostBytes = 1 << 30;

struct Selection {
  std::vector<Collective> collectives;
  std::vector<Type> types;
  std::set<std::uint64_t> sizes;
};

template <class T>
void add_once(std::vector<T>& list, T item) {
  if (!std::ranges::contains(list, item)) list.push_back(item);
}

/// "64K", or "8:1M" for each double from one size up to another.
void add_sizes(std::set<std::uint64_t>& sizes, std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::uint64_t first = parse_bytes(text.substr(0, colon)),
                      last = colon == std::string_view::npos ? first : parse_bytes(text.substr(colon + 1));
  if (first < 1 || last > kMostBytes) refuse("--sizes: '{}' is not from 1 byte to {}", text, size_text(kMostBytes));
  if (first > last) refuse("--sizes: the range '{}' is empty; put the smaller size first", text);
  for (std::uint64_t bytes = first; bytes <= last; bytes *= 2) sizes.insert(bytes);
}

Selection select(const BenchOptions& options) {
  using Words = std::vector<std::string>;
  Words collectives = {"allreduce", "reduce",    "bcast",  "allgather", "reduce_scatter_block",
                       "alltoall",  "alltoallv", "gather", "scatter",   "barrier"};
  Words sizes = {"8", "256", "4K", "64K", "1M", "16M"};
  if (options.noise_ms) {
    collectives = {"bcast", "reduce"};
    sizes = {"4M"};
  } else if (options.nonblocking) {
    collectives = {"allreduce", "bcast", "alltoall"};
    sizes = {"8", "4K", "64K", "1M", "4M"};
  }
  Selection selection;
  for (const std::string& name : options.collectives.empty() ? collectives : options.collectives) {
    if (name != "all") add_once(selection.collectives, parse_collective(name));
    for (int kind = 0; name == "all" && kind < kCollectives; ++kind)
      add_once(selection.collectives, static_cast<Collective>(kind));
  }
  for (const std::string& text : options.sizes.empty() ? sizes : options.sizes) add_sizes(selection.sizes, text);
  for (const std::string& name : options.types) add_once(selection.types, parse_type(name, bench_types()));
  if (selection.types.empty()) selection.types = {Type::float32};
  return selection;
}

/// Sizes that round to the same call give one point.
std::vector<Point> points_of(const Selection& selection, int ranks) {
  std::vector<Point> points;
  for (const Collective collective : selection.collectives)
    for (const Type type :
         std::span(selection.types).first(collective == Collective::barrier ? 1 : selection.types.size())) {
      std::set<std::uint64_t> sizes;
      for (const std::uint64_t bytes : selection.sizes)
        sizes.insert(EvenCall(collective, ranks, bytes_of(type), bytes).longest_bytes());
      for (const std::uint64_t bytes : sizes) points.push_back({collective, type, bytes, {}});
    }
  return points;
}

/// The results before any has been measured. Refuses sizes that would exhaust rank 0's node.
Results plan(const BenchOptions& options, const Selection& selection, const MpiLibrary& library, Fabric& fabric) {
  const std::vector<std::uint64_t> nodes = gather_from_all(fabric, node_identity());
  on_first_rank(fabric, [&] {
    for (const std::string& path : {options.json, options.svg})
      if (!path.empty()) check_output(path);
    const std::uint64_t needed = 2 * *selection.sizes.rbegin() * std::ranges::count(nodes, nodes[0]),
                        present = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (needed > present)
      refuse("the buffers would take {} MiB of a node's {}; use smaller --sizes", needed >> 20, present >> 20);
  });
  using Metrics = std::span<const Metric>;
  const Metrics metrics = options.noise_ms      ? Metrics(kNoiseMetrics)
                          : options.nonblocking ? Metrics(kOverlapMetrics)
                                                : Metrics(kPlainMetrics);
  return {.mpi = library.version(),
          .library = library.file(),
          .processor = processor_name(),
          .ranks = fabric.size(),
          .nodes = static_cast<int>(std::set(nodes.begin(), nodes.end()).size()),
          .form = options.nonblocking ? Form::nonblocking : Form::blocking,
          .noise_ms = options.noise_ms,
          .computes = options.computes,
          .settings = Settings::from_environment().given,
          .metrics = {metrics.begin(), metrics.end()},
          .points = points_of(selection, fabric.size())};
}

/// Only Tutti's results are checked: some MPIs saturate the integer sums that should wrap.
void verify(const Contest& contest, int round, double tolerance) {
  const EvenCall& call = contest.work.call();
  const Rank root = round % call.ranks;
  contest.work.fill(root, round);
  contest.tutti.start(root);
  contest.tutti.wait();
  if (const auto mistake = contest.work.find_mistake(root, round, tolerance))
    throw std::runtime_error(fmt::format("wrong result from {} of {} bytes of {}: {}", name_of(call.collective),
                                         call.longest_bytes(), name_of(contest.work.type()), *mistake));
}

std::vector<Figure> measure(const BenchOptions& options, const MpiLibrary& library, Session& session, Form form,
                            const Point& point) {
  const EvenCall call(point.collective, session.fabric().size(), bytes_of(point.type), point.bytes);
  Workload work(call, point.type, session.fabric().rank());
  const auto prepare = [&](auto find) {
    return session.prepare({call.collective, point.type, static_cast<int>(call.block_elements), work.input(),
                            work.output(), (library.*find)(name_of(call.collective, form, true)),
                            form == Form::blocking ? nullptr : (library.*find)("MPI_Wait")});
  };
  const auto tutti = prepare(&MpiLibrary::outer_function), host = prepare(&MpiLibrary::own_function);
  const Contest contest = {session, work, *tutti, *host, options.seconds.value_or(options.noise_ms ? 3 : 0.05)};
  // The bound is a share of a block's largest value, which is under twice its least.
  const Encoding wire = Settings::from_environment().compression.format_for(call.collective, true);
  const double tolerance = 2 * error_bound(wire, call.collective);
  verify(contest, 0, tolerance);
  std::vector<Figure> figures = options.noise_ms      ? time_with_noise(contest, *options.noise_ms / 1e3)
                                : options.nonblocking ? time_overlap(contest, options.computes)
                                                      : time_plainly(contest);
  verify(contest, 1, tolerance);
  return figures;
}

}  // namespace

void run_bench(const BenchOptions& options) {
  const Selection selection = select(options);
  if (!options.json.empty() && options.json == options.svg) refuse("--json and --svg both name {}", options.json);
  run_job(options.job, true, [&](const MpiLibrary& library, Session& session) {
    Fabric& fabric = session.fabric();
    Results results = plan(options, selection, library, fabric);
    const auto show = [&,
                       stream = options.json == "-" || options.svg == "-" ? stderr : stdout](const std::string& text) {
      if (fabric.rank() != 0) return;
      std::fputs(text.c_str(), stream);
      std::fflush(stream);
    };
    show(table_head(results));
    for (std::size_t index = 0; index < results.points.size(); ++index) {
      show(row_label(results, index));
      results.points[index].figures = measure(options, library, session, results.form, results.points[index]);
      show(row_figures(results, index));
    }
    session.barrier();  // A rank with a wrong result never gets here.
    show(table_foot(results));
    on_first_rank(fabric, [&] {
      if (!options.json.empty()) write_output(options.json, to_json(results));
      if (!options.svg.empty()) write_output(options.svg, to_svg(results));
    });
  });
}

}  // namespace tutti::cli
