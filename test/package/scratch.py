"""A new user's folder, and the steps that such a user takes in it."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["COHORT_PROGRAMS"]).parent
CMAKE = Path(os.environ["CMAKE_COMMAND"])
CXX = os.environ["CXX"]

PUBLIC_HEADERS = sorted(f"cohort/{path.name}" for path in (ROOT / "include/cohort").glob("*.hpp"))
EVERY_HEADER = "".join(f'#include "{header}"\n' for header in PUBLIC_HEADERS)
README_PROGRAM = re.search(r"^```cpp\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
README_OUTPUT = r"\Aall [1-9]\d* values are right\n\Z"


class Scratch(unittest.TestCase):
    """cohort is put in cohort/, the user's project in consumer/, and its build in build/."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.prefix = self.folder / "cohort"
        shutil.copytree(Path(__file__).parent / "consumer", self.folder / "consumer")

    def attempt(self, *command):
        # A user's own settings must not decide a test. With relative paths, which are the same in
        # every scratch folder, ccache compiles the emulator once.
        environment = os.environ | {"CCACHE_BASEDIR": str(self.folder), "CXXFLAGS": ""}
        environment |= {"CMAKE_BUILD_TYPE": "", "CMAKE_BUILD_PARALLEL_LEVEL": "1"}
        return subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def succeed(self, *command):
        result = self.attempt(*command)
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout}")
        return result.stdout

    def assert_refused(self, command, reason):
        result = self.attempt(*command)
        self.assertNotEqual(result.returncode, 0, result.stdout)
        self.assertIn(reason, " ".join(result.stdout.split()))

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def install(self):
        self.succeed(CMAKE, "--install", BUILD, "--prefix", self.prefix)

    def configuring(self, **variables):
        variables = {"CMAKE_PREFIX_PATH": self.prefix} | variables
        definitions = [f"-D{name}={value}" for name, value in variables.items()]
        return [CMAKE, "-GNinja", "-Sconsumer", "-Bbuild", *definitions]

    def build(self, **variables):
        self.succeed(*self.configuring(**variables))
        return self.succeed(CMAKE, "--build", "build")

    def assert_each_header_compiles_alone(self, *command):
        self.assertIn("cohort/grouped_gemm.hpp", PUBLIC_HEADERS)
        for header in PUBLIC_HEADERS:
            with self.subTest(header):
                self.write("alone.cpp", f'#include "{header}"\n')
                self.succeed(*command, "-std=c++20", "-Icohort/include", "alone.cpp")

    def assert_right_or_no_gpu(self, program):
        """Whether there is a GPU is for this build's own quickstart program to say."""
        result = self.attempt(program)
        if self.attempt(BUILD / "bin/quickstart_grouped_gemm").returncode == 0:
            self.assertRegex(result.stdout, README_OUTPUT)
        else:
            self.assertEqual(result.returncode, 1, result.stdout)
            self.assertRegex(result.stdout, r"\A.*(device|driver).*\n\Z")
