"""Reads the AMD kernels of a HIP program or object file: their resources and instructions."""

import re
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str  # The mnemonic and its operands.

    def matches(self, pattern: str) -> bool:
        return re.match(pattern, self.text) is not None

    @property
    def operands(self) -> list[str]:
        return re.split(r",? +", self.text)[1:]


def count(instructions: Iterable[Instruction], pattern: str) -> int:
    """The number of instructions that start with a match of the regular expression."""
    return sum(instruction.matches(pattern) for instruction in instructions)


@dataclass(frozen=True)
class Kernel:
    target: str
    name: str  # Demangled.
    metadata: dict[str, str]  # The code object's scalar fields: vgpr_count, wavefront_size, ...
    instructions: list[Instruction]

    def count(self, pattern: str) -> int:
        return count(self.instructions, pattern)

    @property
    def uses_scratch(self) -> bool:
        return (
            int(self.metadata["private_segment_fixed_size"]) > 0
            or self.metadata["uses_dynamic_stack"] == "true"
        )


def code_objects(binary: bytes) -> Iterator[tuple[str, bytes]]:
    """(target, ELF image) pairs. A linked program has one bundle for each source file, back to
    back, and clang-offload-bundler would read only the first."""
    for bundle in re.finditer(BUNDLE_MAGIC, binary):
        (entries,) = struct.unpack_from("<Q", binary, bundle.end())
        cursor = bundle.end() + 8
        for _ in range(entries):
            offset, size, id_size = struct.unpack_from("<3Q", binary, cursor)
            cursor += 24 + id_size
            if target := re.search(rb"gfx\w+", binary[cursor - id_size : cursor]):
                start = bundle.start() + offset
                yield target[0].decode(), binary[start : start + size]


def parse_metadata(notes: str) -> list[dict[str, str]]:
    """One dictionary for each item under amdhsa.kernels; deeper lines describe arguments."""
    items = re.split(r"^  - (?=\.)", notes, flags=re.MULTILINE)[1:]
    return [dict(re.findall(r"^(?:    )?\.(\w+): +(\S+)$", item, re.MULTILINE)) for item in items]


def parse_disassembly(listing: str) -> dict[str, list[Instruction]]:
    parts = re.split(r"^[0-9a-f]+ <(.+)>:$", listing, flags=re.MULTILINE)
    return {
        name: [
            Instruction(int(address, 16), text.rstrip())
            for text, address in re.findall(r"^\t(.+?)// ([0-9A-F]+):", body, re.MULTILINE)
        ]
        for name, body in zip(parts[1::2], parts[2::2], strict=True)
    }


def read_kernels(binary: Path, llvm_bin: Path) -> list[Kernel]:
    """Every kernel of every target in `binary`, but for the traps that stand in for another
    target's. `llvm_bin` holds llvm-objdump and its kin."""

    def llvm(tool: str, *arguments: str | Path) -> str:
        return subprocess.check_output([llvm_bin / f"llvm-{tool}", *arguments], text=True)

    kernels = []
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder) / "image"
        for target, code in code_objects(binary.read_bytes()):
            image.write_bytes(code)
            functions = parse_disassembly(llvm("objdump", "--disassemble", image))
            items = parse_metadata(llvm("readelf", "--notes", image))
            symbols = [metadata["name"] for metadata in items]
            names = llvm("cxxfilt", *symbols).splitlines() if symbols else []
            for metadata, name in zip(items, names, strict=True):
                kernel = Kernel(target, name, metadata, functions[metadata["name"]])
                if not kernel.count("s_trap") or kernel.count("(global|buffer|flat)_store"):
                    kernels.append(kernel)
    if not kernels:
        raise ValueError(f"{binary} holds no AMD kernels in an uncompressed offload bundle")
    return kernels
