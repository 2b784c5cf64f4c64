import tempfile
import unittest
from pathlib import Path

import layers

PROJECT = Path(__file__).resolve().parents[2]
LIBRARY = PROJECT / "include" / "cohort"

BREACHES = [
    ("core/a.hpp", '#include "cohort/arch/b.hpp"', "must not include"),
    ("tile/a.hpp", "#include <cohort/kernel/b.hpp>", "must not include"),
    ("tile/a.hpp", '#include "../kernel/b.hpp"', "must not include"),
    ("epilogue/a.hpp", '#include "cohort/pipeline/b.hpp"', "must not include"),
    ("op/conv/a.hpp", '#include "cohort/op/gemm/b.hpp"', "must not include"),
    ("op/common/a.hpp", '#include "cohort/op/gemm/b.hpp"', "must not include"),
    ("op/gemm/a.hpp", '#include "cohort/cohort.hpp"', "must not include"),
    ("arch/a.hpp", '#include "cohort_emulator/b.hpp"', "must not include"),
    ("misc/a.hpp", "", "not a layer"),
    ("tile/a.hpp", "__builtin_amdgcn_s_barrier();", "belongs in arch/"),
    ("kernel/a.hpp", 'asm volatile("trap;");', "belongs in arch/"),
    ("core/a.hpp", "#if defined(__gfx950__)", "belongs in arch/"),
    ("runtime/a.hpp", "#ifdef __CUDA_ARCH__", "belongs in arch/"),
    ("gemm.hpp", 'f("//"); hipMalloc(&p, 1);', "belongs in runtime/"),
    ("arch/a.hpp", "cuTensorMapEncodeTiled(&map);", "belongs in runtime/"),
    ("kernel/a.hpp", "entry<<<1, 64>>>();", "belongs in runtime/"),
    ("op/gemm/a.hpp", "COHORT_DEVICE void f();", "belongs in kernel/ or below"),
    ("pipeline/a.hpp", "#if COHORT_NVIDIA", "a layer's vendor.hpp"),
    ("tile/load/vendor.hpp", "#if COHORT_NVIDIA", "a layer's vendor.hpp"),
]

ALLOWED = [
    ("cohort.hpp", '#include "cohort/op/gemm/b.hpp"'),
    ("op/gemm/a.hpp", '#include "cohort/op/gemm/b.hpp"\n#include "cohort/op/common/b.hpp"'),
    ("kernel/a.hpp", '#include "cohort/pipeline/b.hpp"\n#include <cstdint>'),
    ("arch/amd/a.hpp", "#ifdef __gfx942__\n__builtin_amdgcn_s_barrier();"),
    ("runtime/a.hpp", "#if !COHORT_NVIDIA\nhipGetDevice(&device);"),
    ("pipeline/vendor.hpp", "#if COHORT_NVIDIA"),
    ("tile/a.hpp", '// asm\n/* hipFree(p)\n*/ f("cudaMalloc(p)");'),
]


def violations_in(name, text):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder) / "cohort"
        for path, content in (("kernel/b.hpp", ""), (name, text)):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(content)
        return list(layers.violations(root))


class Layers(unittest.TestCase):
    def test_library_keeps_the_rules(self):
        self.assertTrue(any(LIBRARY.rglob("*.hpp")))
        found = list(layers.violations(LIBRARY))
        self.assertFalse(found, "\n" + "\n".join(found))

    def test_each_breach_is_reported(self):
        for name, text, reason in BREACHES:
            with self.subTest(name=name, text=text):
                (violation,) = violations_in(name, text)
                self.assertIn(reason, violation)

    def test_allowed_code_is_not_reported(self):
        for name, text in ALLOWED:
            with self.subTest(name=name, text=text):
                self.assertEqual(violations_in(name, text), [])

    def test_nothing_includes_an_example(self):
        self.assertEqual(list(layers.includes_of_examples(PROJECT)), [])

    def test_an_include_of_an_example_is_reported(self):
        project = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for path, text in (
            ("example/moe/a.hpp", ""),
            ("test/a.hip", '#include "moe/a.hpp"\n#include "moe/b.hpp"'),
            ("benchmark/a.cpp", '#include "../example/moe/a.hpp"'),
        ):
            (project / path).parent.mkdir(parents=True)
            (project / path).write_text(text)
        self.assertEqual(len(list(layers.includes_of_examples(project))), 2)
