"""A HIP compiler, a copy of include/, and nothing else."""

import os
import shutil

from scratch import CXX, EVERY_HEADER, README_PROGRAM, ROOT, Scratch


class BareIncludePath(Scratch):
    def test_the_readme_program_with_every_header_in_two_files(self):
        shutil.copytree(ROOT / "include/cohort", self.folder / "include/cohort")
        target = os.environ["HIP_TARGET"]
        options = [*os.environ["HIP_OPTIONS"].split("|"), "-O3", f"--offload-arch={target}"]
        self.write("main.cpp", README_PROGRAM + EVERY_HEADER)
        self.write("second.cpp", EVERY_HEADER)
        self.succeed(CXX, *options, "-std=c++20", "-Iinclude", "-c", "main.cpp", "second.cpp")
        link_options = os.environ["HIP_LINK_OPTIONS"].split("|")
        self.succeed(CXX, "main.o", "second.o", *link_options, "-o", "readme")
        self.assertIn(f"amdhsa--{target}".encode(), (self.folder / "readme").read_bytes())
        self.assert_right_or_no_gpu("./readme")
