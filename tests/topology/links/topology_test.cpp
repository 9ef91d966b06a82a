#include "links/topology.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "links/link_file.hpp"
#include "links/text.hpp"
#include "refusal.hpp"

namespace tutti::links {
namespace {

// Two NVLink islands. Only the network card shows that GPU0 and GPU1 share a PCIe switch.
constexpr const char* islands =
    "\tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity\n"
    "GPU0\t X \tNV2\tSYS\tSYS\tPIX\t0-7\t0\n"
    "GPU1\tNV2\t X \tSYS\tSYS\tPIX\t0-7\t0\n"
    "GPU2\tSYS\tSYS\t X \tNV1\tSYS\t8-15\t1\n"
    "GPU3\tSYS\tSYS\tNV1\t X \tSYS\t8-15\t1\n"
    "NIC0\tPIX\tPIX\tSYS\tSYS\t X \n"
    "\nLegend:\n\n  X    = Self\n";

constexpr const char* rocm = R"(
==== Weight between two GPUs ====
       GPU0  GPU1  GPU2  GPU3
GPU0   0     15    30    72
GPU1   15    0     15    72
GPU2   30    15    0     72
GPU3   72    72    72    0
==== Link Type between two GPUs ====
       GPU0  GPU1  GPU2  GPU3
GPU0   0     XGMI  XGMI  PCIE
GPU1   XGMI  0     XGMI  PCIE
GPU2   XGMI  XGMI  0     PCIE
GPU3   PCIE  PCIE  PCIE  0
==== Numa Nodes ====
GPU[0] : (Topology) Numa Node: 0
GPU[1] : (Topology) Numa Node: 0
GPU[2] : (Topology) Numa Node: 0
GPU[3] : (Topology) Numa Node: 1
)";

constexpr const char* json = R"({
  "format": "tutti-links", "version": 1, "ranks": ["a", "b \"2\"", "c"], "switches": ["hub"],
  "links": [
    {"between": [0, 1], "bandwidth": 10}, {"between": ["a", 1], "bandwidth": 2.5},
    {"from": "c", "to": "a", "bandwidth": 40},
    {"between": ["a", "hub"], "bandwidth": 1, "fallback": true},
    {"from": "hub", "to": "c", "bandwidth": 1, "fallback": true}]})";

LinkGraph parse(std::string_view text) { return parse_topology(text); }

double bandwidth(const LinkGraph& graph, std::string_view from, std::string_view to) {
  for (const Link& link : graph.links) {
    if (graph.names[link.from] == from && graph.names[link.to] == to) return link.bandwidth;
  }
  return 0;
}

std::string uniform_matrix(int gpus, const std::string& label) {
  std::string header;
  std::string rows;
  for (int row = 0; row < gpus; ++row) {
    header += " GPU" + std::to_string(row);
    rows += "\nGPU" + std::to_string(row);
    for (int column = 0; column < gpus; ++column) rows += row == column ? " X" : " " + label;
  }
  return header + rows;
}

TEST(NvidiaSmi, ModelsPcieAsASharedTree) {
  const LinkGraph graph = parse(islands);
  EXPECT_EQ(graph.ranks, 4);
  EXPECT_EQ(graph.links.size(), 2U * 8);
  EXPECT_EQ(bandwidth(graph, "GPU1", "GPU0"), 50);
  EXPECT_EQ(bandwidth(graph, "GPU2", "GPU3"), 25);
  for (const auto& [from, to] : {std::pair{"GPU0", "PCIe0"},
                                 {"GPU1", "PCIe0"},
                                 {"PCIe0", "socket0"},
                                 {"socket0", "socket1"},
                                 {"GPU2", "socket1"},
                                 {"GPU3", "socket1"}}) {
    EXPECT_EQ(bandwidth(graph, from, to), 12) << from << " to " << to;
  }
  EXPECT_TRUE(graph.links.back().fallback);
}

TEST(NvidiaSmi, TakesTheUsersBandwidths) {
  const LinkGraph graph = parse_topology(islands, {20, 8, 5});
  EXPECT_EQ(bandwidth(graph, "GPU0", "GPU1"), 40);
  EXPECT_EQ(bandwidth(graph, "GPU0", "PCIe0"), 8);
  EXPECT_EQ(bandwidth(graph, "socket1", "socket0"), 5);
  EXPECT_FALSE(graph.links.back().fallback);
  EXPECT_TRUE(refuses([] { parse_topology(islands, {20, -8, 5}); }, "-8 GB/s"));
}

TEST(NvidiaSmi, PastingChangesNothing) {
  const std::string coloured =
      replaced(replaced(islands, "\tGPU0", "\t\x1b[4mGPU0"), "Affinity\n", "Affinity\x1b[0m\n");
  for (const std::string& text :
       {replaced(islands, "\t", "    "), replaced(islands, "\t", "\u00A0 "), replaced(islands, "\n", "\r\n"),
        replaced(islands, "\n", "\n> "), replaced(islands, "SYS", "SOC"), replaced(islands, "NIC0", "mlx5_0"), coloured,
        replaced(coloured, "\x1b", ""), replaced(coloured, "\x1b", "^["),
        "me@box:~$ nvidia-smi topo -m\n" + std::string(islands) + "me@box:~$"}) {
    EXPECT_EQ(parse(text).links, parse(islands).links) << text;
  }
}

TEST(NvidiaSmi, TellsASwitchFromAMesh) {
  const LinkGraph switched = parse(uniform_matrix(8, "NV12"));
  EXPECT_EQ(bandwidth(switched, "GPU7", "NVSwitch0"), 300);
  EXPECT_EQ(bandwidth(switched, "GPU7", "GPU0"), 0);
  EXPECT_EQ(bandwidth(parse(uniform_matrix(16, "NV2")), "GPU7", "GPU0"), 50);

  const LinkGraph mesh = parse(uniform_matrix(4, "NV6"));
  EXPECT_EQ(bandwidth(mesh, "GPU3", "GPU0"), 150);
  EXPECT_NE(mesh.assumptions.at(0).find("--nvlink switch"), std::string::npos);
  const Hardware told{{}, {}, {}, NvlinkWiring::nvswitch};
  EXPECT_EQ(bandwidth(parse_topology(uniform_matrix(4, "NV6"), told), "GPU3", "NVSwitch0"), 150);
  EXPECT_TRUE(refuses([&] { load_topology("dgx1", told); }, "fewer than a switch would give"));
}

TEST(NvidiaSmi, RefusesWithTheLineOrTheGpus) {
  expect_refusals(islands, parse,
                  {{"GPU3\tSYS\tSYS\tNV1\t X \tSYS\t8-15\t1\n", "", "line 4: the matrix is cut off"},
                   {"NV1\t X \tSYS\t8-15\t1", "NV1", "line 5: the row of GPU3 is cut off"},
                   {"GPU1\tNV2", "GPU1\tNV1", "GPU0 to GPU1 is NV2 (line 2), but GPU1 to GPU0 is NV1 (line 3)"},
                   {"GPU2\tSYS\tSYS", "GPU2\tSYS", "line 4: GPU2 has \"NV1\" in its own column"},
                   {"\nGPU2", "\nGPU1", "line 4: found the row of GPU1"},
                   {"NV2", "OK", "line 2: GPU0 to GPU1 is \"OK\""},
                   {"Legend:", "GPU0 GPU1", "line 8: a second matrix"},
                   {"GPU", "TPU", "found no line of columns"}});
  EXPECT_TRUE(refuses([] { parse(uniform_matrix(129, "SYS")); }, "line 1: a plan is for 2 to 128 GPUs"));
  EXPECT_TRUE(refuses([] { parse("\tGPU0\tCPU Affinity\nGPU0\t X \t0-7\n"); }, "this machine has 1"));
  const std::string_view whole = islands;
  EXPECT_TRUE(refuses([&] { parse(whole.substr(0, whole.rfind("-15"))); }, "line 5: the text is cut off"));
  EXPECT_TRUE(refuses([] { parse(" \n"); }, "no text"));
}

TEST(RocmSmi, OnlyPairsOneHopApartAreLinked) {
  const LinkGraph graph = parse(rocm);
  EXPECT_EQ(bandwidth(graph, "GPU0", "GPU1"), 50);
  EXPECT_EQ(bandwidth(graph, "GPU0", "GPU2"), 0);
  EXPECT_EQ(bandwidth(graph, "GPU2", "socket0"), 12);
  EXPECT_EQ(bandwidth(graph, "GPU3", "socket1"), 12);
}

TEST(RocmSmi, RefusesWithTheLineOrTheGpus) {
  expect_refusals(rocm, parse,
                  {{"Link Type", "Hops", "no table \"Link Type between two GPUs\""},
                   {"GPU[3] : (Topology) Numa Node: 1", "", "before the NUMA node of GPU3"},
                   {"GPU2   30", "GPU2   15", "asymmetric"},
                   {"PCIE", "N/A", "line 10: GPU0 to GPU3 is \"N/A\""},
                   {"PCIE", "XGMI", "no links lead from GPU0 to GPU3"}});
}

TEST(LinkJson, AddsParallelLinksAndKeepsDirections) {
  const LinkGraph graph = parse(json);
  EXPECT_EQ(
      graph.links,
      (std::vector<Link>{{0, 1, 12.5}, {1, 0, 12.5}, {2, 0, 40}, {0, 3, 1, true}, {3, 0, 1, true}, {3, 2, 1, true}}));
  EXPECT_EQ(graph.unit_bandwidth, 12.5);
}

TEST(LinkJson, ReadsWhatItWrites) {
  for (const LinkGraph& graph : {parse(json), load_topology("dgx2")}) {
    const LinkGraph copy = parse(to_link_json(graph));
    EXPECT_EQ(copy.names, graph.names);
    EXPECT_EQ(copy.links, graph.links);
    EXPECT_EQ(copy.unit_bandwidth, graph.unit_bandwidth);
  }
}

TEST(LinkJson, RefusesWithThePlace) {
  expect_refusals(json, parse,
                  {{R"("bandwidth": 40)", R"("bandwidth": 0)", "links[2].bandwidth is 0"},
                   {R"("bandwidth": 40)", R"("bandwith": 40)", R"(links[2] has the unknown key "bandwith")"},
                   {R"("to": "a")", R"("to": "z")", R"(links[2].to is "z")"},
                   {R"("to": "a")", R"("to": 3)", "a rank from 0 to 2"},
                   {R"("to": "a")", R"("to": "c")", "joins c to itself"},
                   {R"("to": "a")", R"("between": [0, 2])", "links[2] needs either"},
                   {R"(["hub"])", R"(["hub", "a"])", "a name that no other node has"},
                   {R"("to": "c")", R"("to": "a")", "no links lead from a to c"},
                   {R"("from": "c", "to": "a")", R"("from": "a", "to": "c")", "no links lead from c to a"}});
  EXPECT_TRUE(refuses([] { parse_topology(json, {{}, 8, {}}); }, "states its own"));
}

TEST(Presets, HaveTheirDegrees) {
  struct Case {
    const char* name;
    Rank ranks;
    double lanes;
  };
  for (const Case& preset : {Case{"dgx1", 8, 6},
                             {"dgx2", 16, 6},
                             {"ring:2", 2, 1},
                             {"ring:7", 7, 2},
                             {"torus:3x4", 12, 4},
                             {"torus:2x3x3", 18, 5},
                             {"hypercube:4", 16, 4}}) {
    const LinkGraph graph = load_topology(preset.name);
    std::vector<double> lanes(graph.ranks);
    for (const Link& link : graph.links) {
      if (link.from < graph.ranks && !link.fallback) lanes[link.from] += link.bandwidth / graph.unit_bandwidth;
    }
    EXPECT_EQ(lanes, std::vector<double>(preset.ranks, preset.lanes)) << preset.name;
  }
  for (const char* name : {"ring", "ring:0", "ring:4x4", "torus:4xy"}) {
    EXPECT_TRUE(refuses([&] { load_topology(name); }, "lacks a valid size"));
  }
  for (const char* name : {"ring:129", "hypercube:2000000000", "torus:65536x65536"}) {
    EXPECT_TRUE(refuses([&] { load_topology(name); }, "limit of 128"));
  }
}

TEST(Files, ComplaintsNameTheFile) {
  const std::string path = testing::TempDir() + "tutti_topology_test.txt";
  std::ofstream(path) << "\uFEFF" << json;
  EXPECT_EQ(load_topology(path).ranks, 3);
  EXPECT_TRUE(refuses([&] { read_text(path, 10); }, "larger than the limit"));
  std::ofstream(path) << std::string("G\0P\0U\0", 6);
  EXPECT_TRUE(refuses([&] { load_topology(path); }, path + ": the file is binary or UTF-16"));
  ASSERT_EQ(std::remove(path.c_str()), 0);
  EXPECT_TRUE(refuses([&] { load_topology(path); }, path + ": cannot read it: No such file"));
}

}  // namespace
}  // namespace tutti::links
