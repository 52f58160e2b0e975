"""Finding and loading the module."""

import shutil
import subprocess
from pathlib import Path

from probe import BIN, MODULE, Probe, RemoteTest, main
from proxy import object_reply


class Module(RemoteTest):
    def setUp(self):
        super().setUp()
        self.url = self.start_proxy(rule=lambda r: object_reply(r, b"abc")).url
        (self.folder / "bin").mkdir()
        self.program = shutil.copy(BIN / "remote_probe", self.folder / "bin")

    def moved_probe(self, **environment):
        return self.enterContext(Probe(environment, self.program))

    def test_it_is_loaded_by_the_first_request(self):
        probe = self.start_probe()
        maps = Path(f"/proc/{probe.process.pid}/maps")
        probe.content(probe.paths(__file__)[0])
        self.assertNotRegex(maps.read_text(), r"remote\.so|libcurl|libssl")
        probe.open(self.url)
        self.assertIn("remote.so", maps.read_text())

    def test_it_exports_only_its_entry_point(self):
        command = ["nm", "--dynamic", "--defined-only", "--just-symbols", MODULE]
        self.assertEqual(subprocess.check_output(command), b"mirrorfeed_remote_v2\n")

    def test_without_it_the_error_says_how_to_get_it(self):
        words = "remote.so is not in .*scripts/install-remote-dependencies"
        self.assert_fails(
            "FAILED_PRECONDITION", words, self.moved_probe().open, self.url
        )

    def test_a_variable_names_its_folder(self):
        probe = self.moved_probe(
            MIRRORFEED_MODULE_PATH=f"{self.folder}:{MODULE.parent}"
        )
        self.assertEqual(probe.content(self.url), b"abc")
        probe = self.moved_probe(MIRRORFEED_MODULE_PATH=".")
        self.assert_fails("FAILED_PRECONDITION", "absolute", probe.open, self.url)

    def test_a_damaged_one_is_named(self):
        (self.folder / "remote.so").write_text("not a library")
        probe = self.moved_probe(MIRRORFEED_MODULE_PATH=self.folder)
        words = f"cannot load the module {self.folder}/remote.so"
        self.assert_fails("FAILED_PRECONDITION", words, probe.open, self.url)


if __name__ == "__main__":
    main()
