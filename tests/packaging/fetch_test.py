"""FetchContent builds the last commit, with Clang and conda-forge's libraries.

CONDA_PREFIX is an environment with abseil, oneTBB and libtorch.
"""

import os
import unittest

from projects import ROOT, ProjectTest, run


class Fetch(ProjectTest):
    def test_the_main_job_and_the_bridges_run(self):
        conda = os.environ["CONDA_PREFIX"]
        # Its libraries need its own libstdc++, which is newer than Debian's.
        os.environ["LDFLAGS"] = f"-L{conda}/lib -Wl,-rpath,{conda}/lib"
        self.consumer.configure(
            GIT_URL=ROOT.as_uri(),
            GIT_TAG=run("git", "-C", ROOT, "rev-parse", "HEAD").strip(),
            CMAKE_CXX_COMPILER="clang++-19",
            CMAKE_PREFIX_PATH=conda,
            BUILD_SHARED_LIBS="ON",
            MIRRORFEED_WERROR="ON",
        )
        self.assert_main_job_runs(shared=True)
        fetched = self.consumer.build_folder / "_deps/mirrorfeed-build"
        loaded = run("ldd", fetched / "libmirrorfeed.so")
        for library in ("libabsl_status", "libtbb"):
            self.assertIn(f"{conda}/lib/{library}", loaded)

        self.consumer.configure(BUILD_SHARED_LIBS="OFF")
        self.assert_main_job_runs(shared=False)

        self.consumer.configure(
            MIRRORFEED_PROGRAMS="ON", MIRRORFEED_TESTS="ON", MIRRORFEED_TORCH="ON"
        )
        for target in ("token_trainer", "torch_trainer", "torch_test"):
            self.consumer.build(target)
        print(run(fetched / "bin/torch_test", "--gtest_brief=1"))
        print(run("ctest", "--test-dir", fetched, "-V", "-R", "Bridges.Examples"))


if __name__ == "__main__":
    unittest.main()
