import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

CHART = Path(__file__).resolve().parents[2] / "benchmark" / "chart.py"
SVG = "{http://www.w3.org/2000/svg}"
ROWS = [
    {"name": "a<b", "cohort_us": 20, "peer_us": 80, "floor_us": 10},
    {"name": "alone", "cohort_us": 5, "peer_us": None, "floor_us": 4},
]


class Chart(unittest.TestCase):
    def draw(self, contents, *flags):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "bench.json").write_text(contents)
        command = [sys.executable, "-B", CHART, folder / "bench.json", folder / "chart.svg", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False), folder

    def test_marks_stand_on_their_multiples_of_the_floor(self):
        result, folder = self.draw(json.dumps({"device": "a card", "rows": ROWS}))
        self.assertEqual(result.returncode, 0, result.stderr)
        chart = ElementTree.parse(folder / "chart.svg")
        labels = {label.text: float(label.get("x")) for label in chart.iter(f"{SVG}text")}
        self.assertIn("a<b", labels)
        self.assertEqual(
            [float(dot.get("cx")) for dot in chart.iter(f"{SVG}circle")], [labels["2x"]]
        )
        square = list(chart.iter(f"{SVG}rect"))[-1]
        self.assertEqual(float(square.get("x")) + float(square.get("width")) / 2, labels["8x"])

    def test_bad_input_is_refused_and_nothing_is_written(self):
        good = json.dumps({"device": "a card", "rows": ROWS})
        for contents, flags in (("{", ()), ("[]", ()), (good, ("--filter", "alone"))):
            result, folder = self.draw(contents, *flags)
            self.assertEqual(result.returncode, 2, result.stderr)
            self.assertFalse((folder / "chart.svg").exists())
