"""Each way of getting cohort, in a plain C++ project with no GPU and no ROCm."""

import json
import re
import shutil
import tarfile

from scratch import CMAKE, CXX, EVERY_HEADER, README_OUTPUT, README_PROGRAM, ROOT, Scratch

ON_EMULATOR = "cohort::cohort;cohort::emulator"
TARGETS = ("gfx942", "gfx950", "gfx1250")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class Project(Scratch):
    def setUp(self):
        super().setUp()
        self.write("consumer/programs/readme/main.cpp", README_PROGRAM)

    def assert_readme_runs_on(self, target):
        self.assertRegex(self.succeed("build/readme"), README_OUTPUT)
        # A kernel's mangled name holds its Config, which starts with its Target.
        program = (self.folder / "build/readme").read_bytes()
        kernels = re.findall(rb"detail5entryI\w*?TiledKernel\w*?6TargetE(\d)E", program)
        self.assertEqual({TARGETS[int(digit)] for digit in kernels}, {target})

    def assert_leaves_the_project_alone(self):
        entries = json.loads((self.folder / "build/compile_commands.json").read_text())
        [command] = [entry["command"] for entry in entries if "bystander" in entry["file"]]
        self.assertRegex(command, r"\A\S+ +-o \S+ -c \S+\Z")
        for entry in entries:
            self.assertRegex(entry["file"], "bystander|/consumer/programs/|/emulator/")
        tests = self.succeed(CMAKE.with_name("ctest"), "--test-dir", "build", "-N")
        self.assertIn("Total Tests: 0", tests)
        self.succeed(CMAKE, "--install", "build", "--prefix", "installed")
        self.assertEqual(contents(self.folder / "installed"), {})

    def test_find_package_with_the_precompiled_convolution(self):
        self.install()
        shutil.rmtree(self.folder / "consumer/programs")
        source = (ROOT / "test/package/precompiled.cpp").read_text()
        self.write("consumer/programs/precompiled/main.cpp", source)
        self.build(COMPONENTS="conv_instances", LIBRARIES="cohort::conv_instances")
        self.assertEqual(self.succeed("build/precompiled"), "200 of 200 values are right\n")

    def test_archive_unpacked_anywhere(self):
        self.succeed(CMAKE, "-GNinja", "-S", ROOT, "-B", "packing", "-DCMAKE_CXX_COMPILER=g++")
        self.succeed(CMAKE, "--install", "packing", "--prefix", "plain")
        self.succeed(CMAKE, "--build", "packing", "--target", "package")
        [archive] = (self.folder / "packing").glob("cohort-*.tar.gz")
        with tarfile.open(archive) as packed:
            packed.extractall(self.folder)
        (self.folder / archive.name.removesuffix(".tar.gz")).rename(self.prefix)
        files = contents(self.prefix)
        self.assertTrue(files == contents(self.folder / "plain"), "the archive is not the install")
        shutil.rmtree(self.folder / "packing")
        shutil.rmtree(self.folder / "plain")
        for name, content in files.items():
            self.assertNotIn(bytes(ROOT / "include"), content, name)

        # Quantization is what reduces across lanes, and so needs the stand-in for rocPRIM.
        quickstart = ROOT / "example/quickstart"
        self.write("consumer/programs/quantize/gpu.hpp", (quickstart / "gpu.hpp").read_text())
        quantize = (quickstart / "quantize.hip").read_text()
        self.write("consumer/programs/quantize/main.cpp", quantize + EVERY_HEADER)
        self.write("consumer/programs/quantize/second.cpp", EVERY_HEADER)
        self.assertNotIn("warning", self.build(WANTED="0.1", LIBRARIES=ON_EMULATOR))
        self.assert_readme_runs_on("gfx942")
        self.assertIn("pass", self.succeed("build/quantize"))
        self.assert_leaves_the_project_alone()
        self.assert_refused(self.configuring(COMPONENTS="conv_instances"), "installed without")

    def test_fetch_content(self):
        origin = self.folder / "origin"
        for folder in ("benchmark", "cmake", "example", "include", "library", "test"):
            shutil.copytree(ROOT / folder, origin / folder)
        shutil.copy(ROOT / "CMakeLists.txt", origin)
        git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        self.succeed(*git, "init", "--initial-branch=main")
        self.succeed(*git, "add", ".")
        self.succeed(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=cohort")
        self.build(GIT_URL=origin.as_uri(), LIBRARIES=ON_EMULATOR, COHORT_EMULATED_TARGET="gfx1250")
        self.assert_readme_runs_on("gfx1250")
        self.assert_leaves_the_project_alone()

    def test_gcc_finds_the_headers_and_is_told_what_the_emulator_needs(self):
        self.install()
        reason = "cohort::emulator needs Clang 19 or later, and the C++ compiler is GNU"
        self.succeed(*self.configuring(CMAKE_CXX_COMPILER="g++", LIBRARIES=ON_EMULATOR))
        self.assert_refused([CMAKE, "--build", "build"], reason)
        self.assert_refused(self.configuring(COMPONENTS="emulator"), reason)
        self.write("bare.cpp", "#include <hip/hip_runtime.h>\n")
        bare = [
            "g++",
            "-std=c++20",
            "-E",
            "-obare.ii",
            "-Icohort/include/cohort_emulator",
            "bare.cpp",
        ]
        self.assert_refused(bare, "needs Clang 19 or later")

    def test_what_is_missing_or_misspelt_is_named(self):
        self.install()
        usual = {"WANTED": "", "COMPONENTS": "", "CMAKE_DISABLE_FIND_PACKAGE_Boost": "OFF"}
        usual |= {"COHORT_EMULATED_TARGET": "", "COHORT_ROCPRIM_INCLUDE_DIR": ""}
        for variables, reason in [
            ({"COMPONENTS": "emulator", "CMAKE_DISABLE_FIND_PACKAGE_Boost": "ON"}, "Boost.Context"),
            ({"COMPONENTS": "emulatr"}, "no component 'emulatr'"),
            ({"COHORT_EMULATED_TARGET": "gfx90a"}, "COHORT_EMULATED_TARGET is 'gfx90a'"),
            ({"COHORT_ROCPRIM_INCLUDE_DIR": self.folder}, "it must hold rocprim/"),
            ({"WANTED": "99"}, 'compatible with requested version "99"'),
        ]:
            with self.subTest(reason):
                self.assert_refused(self.configuring(**usual | variables), reason)

    def test_each_public_header_compiles_alone(self):
        self.install()
        self.assert_each_header_compiles_alone(
            CXX,
            "-fsyntax-only",
            "-Icohort/include/cohort_emulator",
            "-Icohort/share/cmake/cohort/emulator/stand_ins",
        )
