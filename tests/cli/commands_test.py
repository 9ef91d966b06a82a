"""Runs the `tutti` program as its users do. CMakeLists.txt gives the paths, as TEST_ variables."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

TUTTI = os.environ["TEST_TUTTI"]
LAUNCHER = os.environ["TEST_LAUNCHER"]
IS_OPEN_MPI = LAUNCHER.endswith("openmpi")

# These keep every MPI on shared memory, and let it run in a small container.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("TUTTI_")} | {
    "FI_TCP_IFACE": "lo",
    "UCX_TLS": "sm,self",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


class Commands(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def attempt(self, words, variables):
        return subprocess.run(
            words, cwd=self.folder, env=ENVIRONMENT | variables, capture_output=True, text=True, timeout=200
        )

    def succeed(self, *words, **variables):
        result = self.attempt(words, variables)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result

    def fail_with(self, cause, *words, **variables):
        result = self.attempt(words, variables)
        self.assertNotEqual(result.returncode, 0, words)
        self.assertIn(cause, result.stderr)
        return result


class WithoutMpi(Commands):
    def test_bench_refuses_bad_options_before_it_starts_a_job(self):
        for options, cause in [
            ("-c alreduce", "did you mean 'allreduce'"),
            ("-s 0", "not from 1 byte to 1G"),
            ("-s 2G", "not from 1 byte to 1G"),
            ("-s 4K:8", "smaller size first"),
            ("-s 1.5M", "not a size"),
            ("--types half", "choose from int8"),
            ("-t nan", "not a number from 0 to 3600"),
            ("-n 0", "not a number from 1"),
            ("--noise 100", "not a number from 0 to 50"),
            ("--noise --nonblocking", "excludes"),
            ("--compute", "requires --nonblocking"),
            ("--json - --svg -", "both name"),
            ("--leaders none", "TUTTI_LEADERS"),
            ("--launcher no-such-launcher", "no program 'no-such-launcher'"),
            ("--library no-such-library", "no library 'no-such-library'"),
            ("--library libm.so.6", "is no MPI library"),
        ]:
            with self.subTest(options):
                self.fail_with(cause, TUTTI, "bench", *options.split())

    def test_an_unknown_mpi_is_named(self):
        library = os.environ["TEST_STRANGE_MPI"]
        cause = "Strange MPI 1.0 is not an MPI that Tutti knows"
        self.assertIn("none fits: " + cause, self.succeed(TUTTI, "info", "--library", library).stdout)
        self.fail_with(cause, TUTTI, "bench", "--library", library)

    def test_info_shows_the_affinity_and_the_settings_in_force(self):
        cpu = str(max(os.sched_getaffinity(0)))
        text = self.succeed(
            "taskset", "-c", cpu, TUTTI, "info", "--leaders", "4", TUTTI_LEADERS="2", TUTTI_REPORT="on"
        ).stdout
        for part in [f"Usable CPUs  1 ({cpu})", "TUTTI_LEADERS=4", "TUTTI_REPORT=on"]:
            self.assertIn(part, text)
        self.fail_with("did you mean 'TUTTI_REPORT'", TUTTI, "info", TUTTI_REPROT="1")

    def test_explain_takes_the_profile_of_another_machine_and_info_does_not(self):
        rates = {"latency_us": 30, "overhead_us": 3, "gigabytes_per_second": 0.125, "stream_gigabytes_per_second": 0.1}
        profile = {"format": "tutti-profile", "version": 1, "processor": "Abacus", "node": rates, "network": rates}
        (self.folder / "profile.json").write_text(json.dumps(profile))
        text = self.succeed(TUTTI, "explain", "allreduce", "--nodes", "4", "--profile", "profile.json").stdout
        self.assertIn("network  latency 30.0 us, 3.00 us a message, 0.125 GB/s", text)
        self.fail_with('measured on "Abacus"', TUTTI, "info", "--profile", "profile.json")

    def test_plan_refuses_what_makes_no_sense_and_writes_nothing(self):
        for options, cause in [
            ("", "give --topology"),
            ("-t dgx1 --root 1", "alltoall has no root"),
            ("-t dgx1 -c allgather --format gossip -o plan.json", "no allgather"),
            ("-t dgx1 --block 0", "at least one byte"),
            ("-t dgx1 --gap -1", "the allowed gap is -1%"),
            ("-t dgx1 --time-limit 0", "must be positive"),
            ("-t ring:4 --pcie-bandwidth 3", "has no PCIe"),
            ("-t dgx1 --svg loads.svg -o missing/plan.json", "cannot write missing/plan.json"),
            ("-t dgx1 --svg plan.json -o plan.json", "both name plan.json"),
            ("--check plan.json --method rings", "excludes"),
        ]:
            with self.subTest(options):
                self.fail_with(cause, TUTTI, "plan", *options.split())
                self.assertEqual(os.listdir(self.folder), [])

    def test_plan_moves_its_report_aside_for_a_plan_on_the_standard_output(self):
        words = "plan -t dgx1 -c gather --root 5 -m rings --block 3M --format gossip -o -".split()
        result = self.succeed(TUTTI, *words)
        self.assertEqual(json.loads(result.stdout)["main_gpu"], 5)
        for part in ["gather on 8 ranks, root 5, by rings", "a block of 3 MiB"]:
            self.assertIn(part, result.stderr)

    def test_plan_takes_bcast_as_the_other_commands_do(self):
        self.assertIn("broadcast on 4 ranks", self.succeed(TUTTI, "plan", "-t", "ring:4", "-c", "bcast").stdout)

    def test_run_leaves_a_programs_arguments_and_status_alone(self):
        result = self.attempt([TUTTI, "run", "--leaders", "2", "sh", "-c", 'echo "$1"; exit 7', "sh", "--help"], {})
        self.assertEqual((result.stdout, result.returncode), ("--help\n", 7))


class WithMpi(Commands):
    def bench(self, options, *more):
        words = [TUTTI, "bench", "--launcher", LAUNCHER, "-n", "2", "-t", "0", "--json", "-", *options.split(), *more]
        return json.loads(self.succeed(*words).stdout)

    def test_bench_checks_every_collective_under_a_launcher_and_a_shell(self):
        script = '"$0" bench -c all -s 16,80K --types int8,float64 -t 0 --json out.json --svg out.svg; exit'
        table = self.succeed(LAUNCHER, "-np", "2", "sh", "-c", script, TUTTI).stdout
        results = json.loads((self.folder / "out.json").read_text())
        self.assertIn("Open MPI" if IS_OPEN_MPI else "MPICH", results["mpi"])
        self.assertEqual((results["ranks"], results["nodes"], len(results["points"])), (2, 1, 16 * 2 * 2 + 1))
        self.assertIn("65/65  exscan", table)
        self.assertEqual(len(ElementTree.parse(self.folder / "out.svg").findall("{*}circle")), 2 * 65 + 2)

    @unittest.skipUnless(IS_OPEN_MPI, "MPICH spins, so it needs a core for each rank")
    def test_bench_on_three_ranks_and_two_nodes(self):
        words = "bench -n 3 -c all -s 1,2,70K -t 0 --node-map 0,1,1 --json -".split()
        results = json.loads(self.succeed(TUTTI, *words, "--launcher", LAUNCHER).stdout)
        self.assertEqual(results["settings"], {"node-map": "0,1,1"})
        self.assertEqual([p["bytes"] for p in results["points"] if p["collective"] == "alltoall"], [12, 71676])

    def test_bench_allows_for_compression(self):
        for setting in ["--compress bf16", "--compress fp8", "--max-error 0.01"]:
            self.assertEqual(len(self.bench(f"{setting} --compress-inside -c all -s 80K")["points"]), 17)

    def test_bench_measures_tutti_and_not_the_host_twice(self):
        words = [TUTTI, "bench", "--launcher", LAUNCHER, "-n", "2", "-c", "exscan", "-s", "8", "-t", "0", "--report"]
        self.assertIn("MPI_Exscan", self.succeed(*words).stderr)

    def test_bench_with_noise(self):
        for option, milliseconds in [("--noise", 10), ("--noise 20", 20)]:
            results = self.bench(f"{option} -s 1K")
            self.assertEqual(results["noise_ms"], milliseconds)
            self.assertEqual([point["collective"] for point in results["points"]], ["bcast", "reduce"])
            self.assertLess({"quiet_time_us", "noisy_time_us", "loss_percent"}, set(results["points"][0]))

    def test_bench_of_nonblocking_calls(self):
        for option, meanwhile in [("", "sleep"), ("--compute", "compute")]:
            results = self.bench(f"--nonblocking {option} -c all -s 40K")
            self.assertEqual((results["meanwhile"], len(results["points"])), (meanwhile, 17))
            self.assertEqual(results["points"][0]["collective"], "ibarrier")
            self.assertLess({"latency_us", "overhead_us", "overlap_percent"}, set(results["points"][0]))

    def test_a_file_name_reaches_the_ranks_as_text(self):
        name = "a b; $(touch c) 'd'.svg"
        self.bench("-c barrier", "--svg", name)
        self.assertEqual(os.listdir(self.folder), [name])

    def test_bench_stops_at_a_wrong_result(self):
        lazy = "LD_PRELOAD=" + os.environ["TEST_LAZY_MPI"]
        words = [LAUNCHER, "-np", "2", "env", lazy, TUTTI, "bench", "-c", "bcast", "-s", "8", "--json", "out.json"]
        self.fail_with("rank 1: wrong result from bcast of 8 bytes of float32: element 0", *words)
        self.assertEqual(os.listdir(self.folder), [])

    def test_a_job_reports_a_mistake_once_and_before_it_measures(self):
        for words, cause in [
            ("bench --json missing/out.json", "cannot write missing/out.json"),
            ("bench -n 3", "-n is 3, but the launcher started 2"),
            ("tune -o missing/out.json", "cannot write missing/out.json"),
        ]:
            result = self.fail_with(cause, LAUNCHER, "-np", "2", TUTTI, *words.split())
            self.assertEqual(result.stderr.count(cause), 1)
            self.assertNotIn("allreduce", result.stdout)

    def test_the_library_finds_its_launcher(self):
        def info(*options):
            lines = self.succeed(TUTTI, "info", *options).stdout.splitlines()
            return {line[:13].strip(): line[13:] for line in lines}

        found = info("--launcher", LAUNCHER)
        self.assertEqual(found["Front end"], "openmpi" if IS_OPEN_MPI else "mpich")
        self.assertTrue(os.path.samefile(info("--library", found["Library"])["Launcher"], LAUNCHER))

    def test_tune_measures_what_the_layout_allows_and_a_job_takes_the_profile(self):
        words = [LAUNCHER, "-np", "2", TUTTI, "tune", "-t", "0.05", "-o"]
        self.assertIn("network's rates stay", self.succeed(*words, "node.json").stderr)
        self.assertIn("node's rates stay", self.succeed(*words, "network.json", TUTTI_NODE_MAP="0,1").stderr)
        self.assertEqual(sorted(os.listdir(self.folder)), ["network.json", "node.json"])
        node, network = (json.loads((self.folder / name).read_text()) for name in ["node.json", "network.json"])
        self.assertNotEqual(node["node"], network["node"])
        self.assertNotEqual(node["network"], network["network"])
        self.assertIn("profile", self.bench("-c bcast -s 1M --profile node.json")["settings"])

    def test_an_installed_tree_works_after_a_move_to_a_path_with_a_space(self):
        self.succeed(os.environ["TEST_CMAKE"], "--install", os.environ["TEST_BUILD"], "--prefix", self.folder / "first")
        moved = (self.folder / "first").rename(self.folder / "moved here")
        tutti = moved / "bin/tutti"
        self.assertIn(str(moved), self.succeed(tutti, "info").stdout)

        self.succeed(LAUNCHER.replace("mpirun", "mpicc"), Path(__file__).with_name("app.c"), "-o", "app")
        result = self.succeed(LAUNCHER, "-np", "2", tutti, "run", "--report", "./app")
        self.assertEqual(result.stdout, "sum 21\n")
        self.assertIn("MPI_Allreduce", result.stderr)
        result = self.succeed(tutti, "bench", "--launcher", LAUNCHER, "-n", "2", "-c", "barrier", "-t", "0")
        self.assertIn("passed every check", result.stdout)

        cmake, compiler = os.environ["TEST_CMAKE"], LAUNCHER.replace("mpirun", "mpicxx")
        package = Path(__file__).with_name("package")
        self.succeed(
            cmake, "-S", package, "-B", "user", f"-DCMAKE_PREFIX_PATH={moved}", f"-DCMAKE_CXX_COMPILER={compiler}"
        )
        self.succeed(cmake, "--build", "user")
        for wrapper in [], [tutti, "run"]:
            self.assertEqual(self.succeed(LAUNCHER, "-np", "2", *wrapper, "user/app").stdout, "3 of 2 ranks\n")


if __name__ == "__main__":
    unittest.main()
