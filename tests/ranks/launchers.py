"""Groups under the real launchers of both MPIs, and on RCCL's stand-in and the real NCCL as torchrun starts them."""

import functools
import os
import shutil
import socket
import subprocess
from pathlib import Path

from programs import BUILD, TOOL_CACHE, ProgramTest, main

CONDA = Path(os.environ.get("GIZGPU_CONDA_DIR", TOOL_CACHE / "gizgpu-dev/conda"))
MPICH, OPEN_MPI = CONDA / "mpich", CONDA / "openmpi"
PROGRAM = BUILD / "bin/test_ranks"
PASSED = "[  PASSED  ]"


def failing(name):
    return (PROGRAM, "--gtest_also_run_disabled_tests", f"--gtest_filter=DISABLED_Failing.{name}")


@functools.cache
def private_network():
    """Starts a command with a loopback interface and no other, since MPI's launchers listen on all. None if refused."""
    prefix = ("unshare", "--map-root-user", "--net", "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh")
    works = shutil.which("unshare") and subprocess.run((*prefix, "true"), capture_output=True).returncode == 0
    return prefix if works else None


class Launching(ProgramTest):
    def launch(self, launcher, ranks, command=(PROGRAM,), library=None, **variables):
        """Gives the launcher's exit status, and all that was printed."""
        self.need((launcher / "bin/mpiexec").exists(), f"conda-forge's {launcher.name}, and so micromamba")
        if not private_network():
            self.skipTest("needs `unshare --net` and `ip`, to keep the launcher off the network")
        options = ("--allow-run-as-root", "--oversubscribe") if launcher == OPEN_MPI else ("-launcher", "fork")
        usual = launcher / "lib" / ("libmpi.so.40" if launcher == OPEN_MPI else "libmpi.so.12")
        variables = {"EXPECTED_RANKS": ranks, "GIZLANG_MPI_LIBRARY": library or usual, "GIZLANG_CPU_THREADS": 1,
                     "OMPI_MCA_pml": "ob1", "UCX_TLS": "self,sm", "TIMEOUT": 20} | variables
        result = subprocess.run(
            (*private_network(), launcher / "bin/mpiexec", *options, "-host", "127.0.0.1", "-n", str(ranks), *command),
            env=self.environment | {name: str(value) for name, value in variables.items()}, cwd=self.folder,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120)
        return result.returncode, result.stdout

    def passes_under(self, launcher, ranks, **options):
        status, output = self.launch(launcher, ranks, **options)
        self.assertEqual((status, output.count(PASSED)), (0, ranks), output)

    def start(self, ranks, command=(PROGRAM,), absent=0, **variables):
        """With torchrun's variables, but with nobody to end the others when one fails. Gives each rank's ending."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        running = []
        for rank in range(ranks - absent):
            own = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, "EXPECTED_RANKS": ranks,
                   "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port - 1, "NCCL_HOSTID": f"rank{rank}"} | variables
            running.append(subprocess.Popen(command, env=self.environment | {k: str(v) for k, v in own.items()},
                                            cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
            self.addCleanup(running[-1].kill)
        outputs = [process.communicate(timeout=120)[0] for process in running]
        return [(process.returncode, output) for process, output in zip(running, outputs)]

    def assert_passed(self, endings):
        for status, output in endings:
            self.assertEqual(status, 0, output)
            self.assertNotIn("objects in", output)


class Mpi(Launching):
    def test_each_binary_interface(self):
        for launcher, ranks, library in ((MPICH, 2, None), (MPICH, 3, MPICH / "lib/libmpi_abi.so.1"), (OPEN_MPI, 4, None)):
            with self.subTest(launcher=launcher.name, library=library):
                self.passes_under(launcher, ranks, library=library)

    def test_more_ranks_than_send_to_each_other_directly(self):
        self.passes_under(MPICH, 9, command=(PROGRAM, "--gtest_filter=*Parts*:*Ring:*AreTold*"))

    def test_a_device_that_the_host_cannot_reach_and_a_library_on_the_loaders_path(self):
        self.passes_under(MPICH, 2, GIZLANG_DEVICE="check", GIZLANG_TUNE="off", GIZLANG_MPI_LIBRARY="",
                          LD_LIBRARY_PATH=MPICH / "lib")

    def test_another_launchers_library_is_an_error(self):
        self.need(OPEN_MPI.exists(), "conda-forge's openmpi")
        _, output = self.launch(MPICH, 2, failing("JoiningFails"), library=OPEN_MPI / "lib/libmpi.so.40")
        self.assertIn("They do not match", output)

    def test_a_rank_that_falls_silent_is_an_error_in_time(self):
        status, output = self.launch(OPEN_MPI, 2, failing("TheLastRankFallsSilent"), TIMEOUT=3)
        self.assertEqual(status, 3, output)

    def test_a_rank_that_is_killed_or_gives_up_ends_the_job_long_before_the_timeout(self):
        self.assertEqual(self.launch(MPICH, 2, failing("TheLastRankIsKilled"), TIMEOUT=300)[0], 9)
        for launcher, ranks in ((OPEN_MPI, 2), (MPICH, 2), (MPICH, 9)):
            status, output = self.launch(launcher, ranks, failing("TheLastRankGivesUp"))
            self.assertTrue(status != 0 and "has left its group" in output, output)

    def test_what_cannot_work_is_refused(self):
        for variables, words in (({}, "torchrun does not start"), ({"WORLD_SIZE": "two"}, 'WORLD_SIZE is "two"'),
                                 ({"RANK": "", "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 2,
                                   "GIZLANG_MPI_LIBRARY": self.folder / "none.so"}, "no MPI library for srun")):
            ((_, output),) = self.start(2, failing("JoiningFails"), absent=1, TIMEOUT=1, **variables)
            self.assertIn(words, output)


class Rccl(Launching):
    def setUp(self):
        super().setUp()
        stand_ins, comgr = BUILD / "lib/stand_in_hip", CONDA / "rocm/lib/libamd_comgr.so.2"
        self.need(comgr.exists() and (stand_ins / "libstand_in_rccl.so").exists(), "conda-forge's ROCm, and Boost.Context")
        self.environment |= {
            "GIZLANG_DEVICE": "hip", "GIZLANG_TUNE": "off", "GIZLANG_GPU_SOURCES": str(self.folder / "sources"),
            "GIZLANG_HIP_LIBRARY": str(stand_ins / "libstand_in_hip.so"), "GIZLANG_HIP_COMPILER_LIBRARY": str(comgr),
            "GIZLANG_HIP_COLLECTIVES_LIBRARY": str(stand_ins / "libstand_in_rccl.so"),
            "GIZLANG_PROOF": "off", "STAND_IN_RCCL_FOLDER": str(self.folder)}

    def test_under_torchrun(self):
        self.assert_passed(self.start(2))

    def test_under_mpirun(self):
        self.passes_under(MPICH, 3, command=(PROGRAM, "--gtest_filter=*LaunchersSize:*Disagree*:*FollowsTheData*"))

    def test_a_killed_rank_is_an_error_whether_or_not_the_library_sees_it(self):
        for variables in ({"TIMEOUT": 600, "STAND_IN_RCCL_SEES_DEATHS": 1}, {"TIMEOUT": 3}):
            *others, killed = self.start(2, failing("TheLastRankIsKilled"), **variables)
            self.assertEqual(killed[0], -9, killed[1])
            self.assert_passed(others)

    def test_a_rank_that_never_comes(self):
        ((status, output),) = self.start(2, failing("JoiningFails"), absent=1, TIMEOUT=0.5)
        self.assertEqual(status, 0, output)
        self.assertIn("not all ranks have come within 0.5 s", output)

    def test_a_disagreement_among_repeated_calls_is_found(self):
        for name in ("RepeatedCallsComeInAnotherOrder", "ReplaysComeInAnotherOrder"):
            self.assert_passed(self.start(2, failing(name)))


class Nccl(Launching):
    """The ranks may share one GPU, since each is told that it has a host of its own."""

    def setUp(self):
        super().setUp()
        self.environment |= {"GIZLANG_DEVICE": "cuda", "NCCL_IB_DISABLE": "1"}
        if "cuda:0" not in self.gizgpu("devices").stdout:
            self.skipTest("needs an NVIDIA GPU")

    def test_two_ranks(self):
        self.assert_passed(self.start(2))

    def test_four_ranks(self):
        self.assert_passed(self.start(4))

    def test_a_disagreement_among_repeated_calls_is_found(self):
        for name in ("RepeatedCallsComeInAnotherOrder", "ReplaysComeInAnotherOrder"):
            self.assert_passed(self.start(2, failing(name)))

    def test_a_killed_rank_is_an_error(self):
        *others, killed = self.start(2, failing("TheLastRankIsKilled"), TIMEOUT=12)
        self.assertEqual(killed[0], -9, killed[1])
        self.assert_passed(others)

    def test_a_rank_that_never_comes(self):
        self.assertIn("not all ranks have come", self.start(2, failing("JoiningFails"), absent=1, TIMEOUT=2)[0][1])


if __name__ == "__main__":
    main()
