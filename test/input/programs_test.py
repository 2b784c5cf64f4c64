"""Files and command lines as people have them, through each program that reads them."""

import io
import itertools
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

PROGRAMS = Path(os.environ["COHORT_PROGRAMS"])
GEMM = "cohort_grouped_gemm"
QUANT = "cohort_quant"
CONV = "cohort_conv"
SMALL_GEMM = "-Ms=5,9 -Ns=8,24 -Ks=16,40"
CK_GEMM = "grouped_gemm 1 1 1 1 0 1 40,72 64,96 48,80 48,80 48,80 64,96"

# The arguments that load the folder `in` and dump to `out`, and the files with their shapes.
READERS = {
    GEMM: ("-load=in -dump=out", {"a0": (3, 5), "b0": (5, 2)}),
    QUANT: ("-load=in -dump=out -prec=fp16", {"x": (2, 3, 4)}),
    CONV: (
        "convfp16 -F 1 -I NHWC -f NHWC -O NHWC --load in --dump out",
        {"x": (1, 2, 3, 4), "w": (3, 2, 2, 1)},
    ),
}


def npy_bytes(array, version=(1, 0)):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def header_alone(shape, descr="<f8"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def setUpModule():
    probe = subprocess.run([PROGRAMS / QUANT, "-rows=0"], capture_output=True, check=False)
    if b"no GPU found" in probe.stderr:
        raise unittest.SkipTest("there is no device")


class InputTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "in").mkdir()

    def call(self, program, *arguments, status=0):
        command = [PROGRAMS / program, *arguments]
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, status, f"{command}\n{result.stdout}{result.stderr}")
        if status == 2:
            self.assertRegex(result.stderr, r"\Aerror: .+\n\Z")
            return result.stderr
        self.notes = result.stderr
        return [line for line in result.stdout.splitlines() if "Perf:" not in line]


class Files(InputTest):
    def test_every_type_order_and_version_gives_the_same_values(self):
        random = np.random.default_rng(1)
        forms = itertools.product("<>", ("f2", "f4", "f8"), "CF", ((1, 0), (2, 0), (3, 0)))
        # The programs share the reader, so they take the forms in turn.
        for (endian, kind, order, version), program in zip(
            forms, itertools.cycle([*READERS, GEMM])
        ):
            line, shapes = READERS[program]
            given = {name: random.normal(size=shape).astype("f2") for name, shape in shapes.items()}
            for name, array in given.items():
                stored = np.array(array, dtype=endian + kind, order=order)
                (self.folder / "in" / f"{name}.npy").write_bytes(npy_bytes(stored, version))
            with self.subTest(program=program, type=endian + kind, order=order, version=version):
                self.call(program, *line.split())
                for name, array in given.items():
                    np.testing.assert_array_equal(np.load(self.folder / f"out/{name}.npy"), array)

    def test_a_file_that_cannot_be_used_is_refused_with_the_cause(self):
        good = npy_bytes(np.ones((4, 4)))
        archive = io.BytesIO()
        np.savez(archive, x=np.ones(3))
        for contents, cause in (
            (b"", "the file is empty"),
            (good[:4], "it ends inside the header"),
            (good[:40], "it ends inside the header"),
            (good[:-1], "truncated: shape (4, 4) needs 128 bytes of data, and there are 127"),
            (good.replace(b"\n", b"\r\n"), "too long: shape (4, 4) needs 128 bytes"),
            (header_alone((1 << 20, 1 << 20)), "truncated: shape (1048576, 1048576)"),
            (header_alone((1 << 62, 4)), "truncated"),
            (header_alone((1,) * 65) + bytes(8), "at most 64 axes"),
            (header_alone((0, 1 << 40)), "1099511627776"),
            (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "the header claims 4294967295 bytes"),
            (good.replace(b"NUMPY\x01", b"NUMPY\x04"), "the format version is 4"),
            (header_alone((1, 1), "<V2") + bytes(2), "save bfloat16 as float32"),
            (npy_bytes(np.ones((2, 2), "c8")), "the type is '<c8'"),
            (archive.getvalue(), "a zip archive"),
            (b"1.0,2.0\r\n", "not a .npy file"),
        ):
            for program, (line, shapes) in READERS.items():
                for name in shapes:
                    (self.folder / "in" / f"{name}.npy").write_bytes(contents)
                with self.subTest(program=program, cause=cause):
                    message = self.call(program, *line.split(), status=2)
                    self.assertIn(cause, message)
                    self.assertIn(f"in/{next(iter(shapes))}.npy", message)
                    self.assertFalse((self.folder / "out").exists())

    def test_a_folder_that_cannot_be_used_is_refused_before_any_work(self):
        for program, (line, shapes) in READERS.items():
            for name, shape in shapes.items():
                np.save(self.folder / "in" / f"{name}.npy", np.full(shape, 0.1))
            file = f"in/{name}.npy"
            saved = (self.folder / file).read_bytes()
            for option, cause in (
                (f"--load={file}", f"--load = {file}: is a file, and must be the folder"),
                ("--load=missing", "--load = missing: must be a folder that exists"),
                ("--load=", "--load = nothing"),
                ("--dump=", "--dump = nothing"),
                (f"--dump={file}/below", "must be a folder"),
                ("--dump=./in/", "which it would overwrite"),
            ):
                with self.subTest(program=program, option=option):
                    self.assertIn(cause, self.call(program, *line.split(), option, status=2))
                    self.assertEqual((self.folder / file).read_bytes(), saved)

    def test_a_value_that_the_type_cannot_hold_is_refused(self):
        for program, option, fits, misfit, type_name in (
            *((program, [], 65519, -65520, "fp16") for program in READERS),
            (GEMM, ["-prec=int8"], -127.4, 128, "int8"),
            (GEMM, ["-prec=int8"], 127, np.nan, "int8"),
            (GEMM, ["-prec=fp8"], 245, 470, "fp8"),
        ):
            line, shapes = READERS[program]
            for name, shape in shapes.items():
                array = np.zeros(shape)
                np.save(self.folder / "in" / f"{name}.npy", array)
            with self.subTest(program=program, option=option):
                array.flat[3] = fits
                np.save(self.folder / "in" / f"{name}.npy", array)
                self.call(program, *line.split(), *option)
                array.flat[3] = misfit
                np.save(self.folder / "in" / f"{name}.npy", array)
                message = self.call(program, *line.split(), *option, status=2)
                self.assertRegex(message, f"{name}.npy: element 3 = {misfit}: .*of {type_name}")

    def test_an_image_without_its_batch_is_blamed(self):
        np.save(self.folder / "in/x.npy", np.ones((2, 5, 5)))
        np.save(self.folder / "in/w.npy", np.ones((3, 2, 3, 3)))
        message = self.call(CONV, "convfp16 -F 1 --load in", status=2)
        self.assertRegex(message, r"^error: in/x.npy has shape \[2,5,5\].*needs the batch")

    def test_a_missing_group_does_not_hide_the_later_ones(self):
        for name in ("a0", "b0", "a2", "b2"):
            np.save(self.folder / "in" / f"{name}.npy", np.ones((2, 2)))
        self.assertIn("in/a1.npy", self.call(GEMM, "-load=in", status=2))


class Lines(InputTest):
    def test_a_ck_profiler_line_runs_its_groups(self):
        expected = self.call(GEMM, "-Ms=40,72 -Ns=64,96 -Ks=48,80")
        self.assertIn("  group 1: M 72, N 96, K 80", expected)
        for line in (CK_GEMM, f"ckProfiler {CK_GEMM}", f"$ ./bin/ckProfiler {CK_GEMM} 1 2 3"):
            self.assertEqual(self.call(GEMM, line), expected)
            self.assertEqual(self.call(GEMM, *line.split()), expected)
        for layout, (a, b) in enumerate(itertools.product("RC", "RC")):
            self.assertEqual(
                self.call(GEMM, f"grouped_gemm 2 {layout} 0 1 0 1 5 6 7 0 0 0 2"),
                self.call(
                    GEMM,
                    f"-Ms=5 -Ns=6 -Ks=7 -prec=bf16 -a_layout={a} -b_layout={b}",
                    "-kbatch=2 -validate=0",
                ),
            )

    def test_a_line_for_another_program_is_refused(self):
        for program, line in (
            *((other, f"ckProfiler {CK_GEMM}") for other in (QUANT, CONV, "cohort_moe_layer")),
            (QUANT, CK_GEMM),
            ("cohort_grouped_gemm_multi_d", CK_GEMM),
            ("cohort_quant_grouped_gemm", f"ckProfiler {CK_GEMM}"),
            (GEMM, f"tile_example_grouped_gemm_multi_d {SMALL_GEMM}"),
            (GEMM, "ckProfiler " + CK_GEMM.replace("gemm", "gemm_fastgelu")),
            (GEMM, "MIOpenDriver convfp16"),
            (GEMM, "ckProfiler"),
            (GEMM, f"{CK_GEMM} out/folder"),
            (GEMM, f"ckProfiler {CK_GEMM}\nckProfiler {CK_GEMM}"),
        ):
            for arguments in ([line], line.split()):
                with self.subTest(program=program, arguments=arguments):
                    self.call(program, *arguments, status=2)

    def test_an_example_of_ck_tile_brings_its_defaults_and_flags(self):
        quant, multi_d = "cohort_quant_grouped_gemm", "cohort_grouped_gemm_multi_d"
        for program, line, own in (
            (quant, "tile_example_quant_grouped_gemm", "-quant_mode=bquant"),
            (
                quant,
                "tile_example_abquant_grouped_gemm",
                "-quant_mode=abquant -bquant_group_size=1x1x128",
            ),
            (
                multi_d,
                "tile_example_grouped_gemm_multi_d -e_layout=C -ds_layout=C "
                "-stride_Es=8,0 -stride_Ds=8,9",
                "-prec=bf16 -c_layout=C -stride_Cs=8,0",
            ),
        ):
            self.assertEqual(
                self.call(program, line, SMALL_GEMM), self.call(program, own, SMALL_GEMM)
            )
        for flag in ("-ds_layout=C", "-stride_Ds=0,32"):
            self.assertIn("is not supported", self.call(multi_d, SMALL_GEMM, flag, status=2))

    def test_each_program_names_the_words_that_had_no_effect(self):
        layer = "-tokens=5 -hidden=48 -intermediate=24 -prec=bf16 -replays=1"
        for program, line, words in (
            (GEMM, f"{SMALL_GEMM} -jsonfile=a.json", "-jsonfile = a.json"),
            (GEMM, f"{CK_GEMM} -Ms=3,4", "argument 8 (Ms) = 40,72"),
            (QUANT, "-rows=4 -live_factor=2", "-live_factor = 2"),
            (QUANT, "data/missing -rows=4", "data/missing"),
            ("cohort_moe_layer", f"-tokens=9 {layer}", "-tokens = 9"),
            (CONV, "convfp16 -n 1 -H 4 -W 4 -F 1 -I NHWC -t 1", "-t = 1"),
        ):
            with self.subTest(program=program, line=line):
                self.call(program, line)
                self.assertRegex(self.notes, r"\A(note: .+\n)+\Z")
                self.assertIn(words, self.notes)
        self.call(GEMM, SMALL_GEMM)
        self.assertEqual(self.notes, "")

    def test_each_program_takes_a_pasted_line(self):
        for program, line in (
            (GEMM, SMALL_GEMM),
            ("cohort_grouped_gemm_preshuffle", SMALL_GEMM),
            ("cohort_grouped_gemm_multi_d", SMALL_GEMM),
            ("cohort_quant_grouped_gemm", SMALL_GEMM),
            (QUANT, "-rows=4 -cols=128 -experts=2 -live_rows=1,2"),
            ("cohort_moe_layer", "-tokens=5 -hidden=48 -intermediate=24 -prec=bf16 -replays=1"),
            (CONV, "convfp16 -n 1 -c 8 -k 8 -H 5 -W 5 -F 1 -I NHWC -f NHWC -O NHWC"),
            (CONV, "grouped_conv_bwd_data 1 1 1 2 0 1 1 2 3 4 5 3 9 1 1 0 0"),
            (CONV, "--conv_kind=fprop --h=5 --w=5 --c=8 --k=8"),
            (CONV, "tile_example_grouped_conv_bwd_weight -g=2 -n=1 -k=8 -c=8 -h=9 -w=9 -y=3 -x=3"),
        ):
            words = [f'"{word}"'.replace(",", ", ") for word in line.split()]
            pasted = f"\ufeff$ ./bin/{program} " + " \\\r\n  ".join(words) + "\r\n"
            expected = self.call(program, *line.split())
            with self.subTest(program=program, line=line):
                self.assertEqual(self.call(program, pasted), expected)
                self.assertEqual(self.call(program, *pasted.split()), expected)

    def test_a_path_keeps_its_spaces_and_marks(self):
        for name in ("a b", "Bob's", "Bob\u2019s", "2020\u201321", "run - copy", "k=1,2"):
            for arguments in ([f"-dump={name}", "-rows=1"], [f'-dump="{name}" -rows=1']):
                self.call(QUANT, *arguments)
                (self.folder / name / "x.npy").unlink()

    def test_a_value_is_not_taken_for_a_program(self):
        line = "--conv_kind=fprop --h=5 --w=5 --c=8 --k=8"
        found = self.call(CONV, *line.split(), "--output=my runs/cutlass_profiler.csv", "--n=1")
        self.assertEqual(found, self.call(CONV, *line.split()))

    def test_what_could_be_misread_is_refused(self):
        for program, arguments, cause in (
            (QUANT, ["data/x.npy"], "argument 'data/x.npy'"),
            (QUANT, ["./in", "-group=32"], "argument './in'"),
            (GEMM, ["bf16", *SMALL_GEMM.split()], "argument 'bf16'"),
            (GEMM, ["-mode=ragged_m -Ms=1,024 -Ns=8 -Ks=8"], "-Ms[1] = 024"),
            (GEMM, [f'-dump="out {SMALL_GEMM}'], 'the quote " must be closed'),
            (CONV, ["conv -n 1\n./MIOpenDriver conv -n 2"], "unknown argument './MIOpenDriver'"),
        ):
            with self.subTest(arguments):
                self.assertIn(cause, self.call(program, *arguments, status=2))
