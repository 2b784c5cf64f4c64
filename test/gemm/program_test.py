"""cohort_grouped_gemm, as a user meets it. NumPy is the reference."""

import itertools
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

PROGRAM = Path(os.environ["COHORT_PROGRAMS"]) / "cohort_grouped_gemm"
SMALL = "-Ms=5,9 -Ns=8,24 -Ks=16,40"
PROBE = subprocess.run([PROGRAM, *SMALL.split()], capture_output=True, text=True, check=False)
EMULATED = "CPU emulator" in PROBE.stdout


def setUpModule():
    if "no GPU found" in PROBE.stderr:
        raise unittest.SkipTest("there is no device")


class ProgramTest(unittest.TestCase):
    program = PROGRAM.name

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *arguments):
        command = [PROGRAM.with_name(self.program), *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def passes(self, line):
        result = self.call(*line.split())
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertIn("Validation: pass", result.stdout)
        return result.stdout

    def refuses(self, line, *words):
        with self.subTest(line):
            before = set(self.folder.rglob("*"))
            result = self.call("-json=1", "-dump=out", *line.split())
            self.assertEqual(result.returncode, 2, result.stdout + result.stderr)
            self.assertRegex(result.stderr, r"\Aerror: .+\n\Z")
            for word in words:
                self.assertIn(word, result.stderr)
            self.assertEqual(result.stdout, "")
            self.assertEqual(set(self.folder.rglob("*")), before)

    def save(self, **arrays):
        (self.folder / "in").mkdir(exist_ok=True)
        for name, array in arrays.items():
            np.save(self.folder / "in" / f"{name}.npy", array)

    def dumped(self, group):
        return [np.load(self.folder / "out" / f"{letter}{group}.npy") for letter in "abe"]

    def outcome(self, name="grouped_gemm.json"):
        return json.loads((self.folder / name).read_text())


def sizes_in(output):
    return [tuple(map(int, row)) for row in re.findall(r"M (\d+), N (\d+), K (\d+)", output)]


class CommandLine(ProgramTest):
    def test_defaults(self):
        output = self.passes("")
        groups, divisor = (4, 8) if EMULATED else (16, 1)
        expected = np.array([(256 + 256 * i, 256 + 512 * i, 512 + 384 * i) for i in range(groups)])
        np.testing.assert_array_equal(sizes_in(output), expected // divisor)
        self.assertEqual("small shapes" in output, EMULATED)
        self.assertEqual("a sample of" in output, not EMULATED)
        self.assertEqual("TFlops" in output, not EMULATED)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_group_count_alone_takes_the_default_sizes(self):
        for mode in ("list", "ragged_m"):
            self.assertEqual(len(sizes_in(self.passes(f"-group_count=2 -mode={mode}"))), 2)

    def test_a_whole_ck_tile_line_and_its_json(self):
        output = self.passes(
            "-Ms=40,17 -Ns=24,72 -Ks=136,70 -stride_As=0,19 -stride_Bs=32,0 -stride_Cs=0,80 "
            "-a_layout=C -b_layout=Row -c_layout=col -prec=bf16 -validate=1 -warmup=1 -repeat=2 "
            "-group_count=2 -kbatch=2 -json=1 -jsonfile=result.json"
        )
        self.assertEqual(sizes_in(output), [(40, 24, 136), (17, 72, 70)])
        outcome = self.outcome("result.json")
        expected = {
            "name": "grouped_gemm",
            "group_count": 2,
            "A_layout": "ColumnMajor",
            "B_layout": "RowMajor",
            "C_layout": "ColumnMajor",
            "verification": "pass",
        }
        self.assertEqual({key: outcome[key] for key in expected}, expected)
        (perf,) = outcome["perf"]
        if EMULATED:
            self.assertEqual(perf, {"time": None, "tflops": None, "gbytes": None})
        else:
            flop = 2 * (40 * 24 * 136 + 17 * 72 * 70)
            self.assertAlmostEqual(perf["tflops"] * perf["time"] * 1e9, flop, delta=1)
            self.assertRegex(output, rf"Perf: \S+ ms, \S+ TFlops, \S+ GB/s, {outcome['op_name']}")

    def test_a_pasted_line(self):
        line = './bin/tile_example_grouped_gemm -Ms="5, 9" \\\n -Ns=8,24 -Ks=\u201c16,40\u201d\r'
        result = self.call(line)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(sizes_in(result.stdout), [(5, 8, 16), (9, 24, 40)])

    def test_ragged_takes_one_n_and_k(self):
        output = self.passes("-mode=ragged_m -Ms=3,0,20 -Ns=24 -Ks=40,40,40 -persistent=0")
        self.assertEqual(sizes_in(output), [(3, 24, 40), (0, 24, 40), (20, 24, 40)])

    def test_every_listed_configuration_can_be_pinned(self):
        names = self.call("-config=none").stderr.partition("one of")[2].split()
        self.assertGreater(len(names), 1)
        for name in names:
            output = self.passes(f"{SMALL} -config={name}")
            self.assertIn(f"Kernel: {name},", output)
            self.assertEqual("element loader runs, as it is pinned" in output, "element" in name)

    def test_no_verdict_without_validation(self):
        result = self.call(*SMALL.split(), "-validate=0", "-json=1")
        self.assertEqual(result.returncode, 0)
        self.assertNotIn("Validation", result.stdout)
        self.assertEqual(self.outcome()["verification"], "skipped")

    def test_help(self):
        result = self.call("-?")
        self.assertEqual(result.returncode, 0)
        self.assertIn("-stride_As", result.stdout)


class Files(ProgramTest):
    def test_a_dump_holds_the_product(self):
        for options, roundoff in (("", 2**-11), ("-prec=bf16 -out_prec=fp32", 2**-24)):
            self.passes(f"{SMALL} {options} -stride_As=19,48 -dump=out")
            for group in range(2):
                a, b, e = self.dumped(group)
                self.assertEqual({a.dtype, b.dtype, e.dtype}, {np.dtype("float32")})
                self.assertGreater(e.std(), 1)
                np.testing.assert_allclose(e, a.astype(float) @ b, rtol=roundoff, atol=1e-4)

    def test_files_are_in_logical_order_whatever_the_layouts(self):
        random = np.random.default_rng(1)
        a = [random.integers(-3, 4, (rows, 21)).astype("<f4") for rows in (7, 0, 12)]
        b = [random.integers(-3, 4, (21, 10)).astype("<f4") for _ in a]
        self.save(a0=np.asfortranarray(a[0]), a1=a[1], a2=a[2].astype(">f8"))
        self.save(b0=b[0].astype("<f2"), b1=b[1], b2=b[2])
        for mode, (x, y, z) in itertools.product(("list", "ragged_m"), ("RCR", "CRC")):
            self.passes(
                f"-load=in -dump=out -mode={mode} -a_layout={x} -b_layout={y} -c_layout={z}"
            )
            for i in range(3):
                for found, expected in zip(self.dumped(i), (a[i], b[i], a[i] @ b[i]), strict=True):
                    np.testing.assert_array_equal(found, expected)

    def test_a_dump_holds_the_inputs_after_rounding(self):
        self.save(a0=np.array([[0.1]]), b0=np.array([[1.0]]))
        self.passes("-load=in -dump=out")
        self.assertEqual(self.dumped(0)[0], np.float16(0.1))

    def test_a_wrong_result_exits_1(self):
        # The sum is 0 in fp64, but its halves overflow fp32 when K is split between them.
        a = np.repeat([[1e30, -1e30]], 64, axis=1)
        self.save(a0=a, b0=np.full((128, 1), 1e30))
        result = self.call("-load=in", "-prec=bf16", "-kbatch=2", "-json=1")
        self.assertEqual(result.returncode, 1, result.stdout + result.stderr)
        self.assertRegex(result.stdout, "Validation: fail.*group 0, row 0, column 0")
        self.assertEqual(self.outcome()["verification"], "fail")


class BadInput(ProgramTest):
    def test_lists_of_the_wrong_length(self):
        self.refuses("-Ms=5,9 -Ns=8 -Ks=16,40", "-Ns has 1 entry", "is 2")
        self.refuses("-Ms=5,9 -Ns=8,8", "-Ks has 0 entries")
        self.refuses("-Ns=8 -Ks=8", "-Ms is missing")
        self.refuses(f"{SMALL} -group_count=3", "-Ms has 2 entries", "-group_count is 3")
        self.refuses(f"{SMALL} -stride_Cs=0,0,0", "-stride_Cs has 3 entries")

    def test_values_out_of_range(self):
        self.refuses("-Ms=5,-9 -Ns=8,8 -Ks=8,8", "-Ms[1] = -9", "from 0")
        self.refuses("-Ms=5 -Ns=8x -Ks=8", "-Ns[0] = 8x")
        self.refuses("-Ms=5 -Ns=8 -Ks=99999999999999999999", "-Ks[0] = 99999999999999999999")
        self.refuses("-kbatch=0", "-kbatch = 0", "from 1")
        self.refuses("-repeat=0", "-repeat = 0", "from 1")
        self.refuses("-group_count=-1", "-group_count = -1")
        self.refuses("-prec=int4", "-prec = int4", "fp16, bf16")
        self.refuses("-out_prec=fp32 -a_layout=C", "-out_prec = fp32", "must be fp16")
        self.refuses("-b_layout=T", "-b_layout = T", "R, C")
        self.refuses("-Mz=5", "-Mz=5", "-Ms")

    def test_strides_shorter_than_a_line(self):
        self.refuses(f"{SMALL} -stride_As=16,39", "-stride_As[1] = 39", "at least 40")
        self.refuses(f"{SMALL} -b_layout=R -stride_Bs=7,0", "-stride_Bs[0] = 7", "at least 8")
        ragged = "-mode=ragged_m -Ms=5,9 -Ns=8 -Ks=8"
        self.refuses(f"{ragged} -c_layout=C -stride_Cs=9", "-stride_Cs[0] = 9", "at least 14")

    def test_ragged_groups_that_differ_in_more_than_m(self):
        self.refuses(f"{SMALL} -mode=ragged_m", "-Ns[1] = 24", "must be 8")

    def test_more_than_memory_holds(self):
        self.refuses("-Ms=2000000000 -Ns=2000000000 -Ks=2000000000", "GB", "must fit")
        self.refuses("-Ms=9 -Ns=9 -Ks=9 -stride_As=70000000000000", "GB", "must fit")
        self.refuses("-group_count=100000", "GB", "must fit")

    def test_places_that_cannot_be_written(self):
        (self.folder / "file").touch()
        self.refuses(f"{SMALL} -jsonfile=nowhere/x.json", "-jsonfile = nowhere/x.json")
        self.refuses(f"{SMALL} -dump=file", "-dump = file")

    def test_files_that_do_not_fit(self):
        self.save()
        self.refuses("-load=in", "-load = in", "a0.npy")
        self.save(a0=np.ones((3, 4)))
        self.refuses("-load=in", "b0.npy")
        for b, word in (
            (np.ones((5, 2)), "K = 4"),
            (np.ones(4), "must have 2"),
            (np.eye(4, dtype=int), "i8"),
        ):
            self.save(b0=b)
            self.refuses("-load=in", "b0.npy", word)
        self.save(b0=np.ones((4, 2)))
        self.refuses("-load=in -Ms=7", "-Ms[0] = 7", "must be 3")
        self.refuses("-load=in -group_count=2", "a1.npy")
        file = self.folder / "in" / "b0.npy"
        for contents in (file.read_bytes()[:-1], b"", b"1,2\n3,4\n" * 9):
            file.write_bytes(contents)
            self.refuses("-load=in", "b0.npy")
