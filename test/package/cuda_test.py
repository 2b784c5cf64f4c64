"""The installed package in a project whose GPU language is CUDA."""

import os
import re

from scratch import EVERY_HEADER, README_PROGRAM, Scratch


class CudaProject(Scratch):
    def test_the_readme_program_with_every_header_in_two_files(self):
        self.install()
        program = re.sub(r"\bhip(?=[A-Z])", "cuda", README_PROGRAM)
        self.write("consumer/programs/readme/main.cu", program + EVERY_HEADER)
        self.write("consumer/programs/readme/second.cu", EVERY_HEADER)
        self.build(
            GPU_LANGUAGE="CUDA", CMAKE_CUDA_ARCHITECTURES="90a-real", LIBRARIES="cohort::cohort"
        )
        self.assert_right_or_no_gpu("build/readme")

    def test_each_public_header_compiles_alone(self):
        self.install()
        self.assert_each_header_compiles_alone(
            os.environ["CUDACXX"], "-x", "cu", "-arch=compute_90a", "-ptx"
        )
