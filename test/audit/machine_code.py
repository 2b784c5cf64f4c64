"""Reads the AMD kernels of a HIP program, object file or assembly file."""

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
    assembly: list[str]  # The instructions as the compiler wrote them, if that is what was read.

    def count(self, pattern: str) -> int:
        return count(self.instructions, pattern)

    @property
    def is_stand_in(self) -> bool:
        """Whether this is the trap that stands for a kernel of another target."""
        return bool(self.count("s_trap")) and not self.count("(global|buffer|flat)_store")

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


def parse_assembly(source: str) -> dict[str, list[str]]:
    functions = re.findall(r"^(\w+): +; @.*?$(.*?)^\.Lfunc_end", source, re.MULTILINE | re.DOTALL)
    return {name: re.findall(r"^\t([a-z][^;\n]*)", body, re.MULTILINE) for name, body in functions}


def assemble(source: str, llvm_bin: Path) -> tuple[str, bytes]:
    """The target and the ELF image of one target's assembly."""
    found = re.search(r'\.amdgcn_target ".*?(gfx[\w-]+)(.*)"', source)
    if not found:
        raise ValueError("the assembly names no AMD target; compile with --offload-device-only -S")
    features = [f"-mattr={each[-1]}{each[:-1]}" for each in found[2].split(":")[1:]]
    options = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={found[1]}", *features, "-filetype=obj"]
    image = subprocess.check_output([llvm_bin / "llvm-mc", *options], input=source.encode())
    return found[1].removesuffix("-strict"), image


def read_all_kernels(path: Path, llvm_bin: Path) -> Iterator[Kernel]:
    """Every kernel of every target in a file. `llvm_bin` holds llvm-objdump and its kin."""

    def llvm(tool: str, *arguments: str | Path) -> str:
        return subprocess.check_output([llvm_bin / f"llvm-{tool}", *arguments], text=True)

    source = path.read_text() if path.suffix == ".s" else ""
    assembly = parse_assembly(source)
    images = [assemble(source, llvm_bin)] if source else code_objects(path.read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder) / "image"
        for target, code in images:
            image.write_bytes(code)
            functions = parse_disassembly(llvm("objdump", "--disassemble", image))
            items = parse_metadata(llvm("readelf", "--notes", image))
            symbols = [metadata["name"] for metadata in items]
            names = llvm("cxxfilt", *symbols).splitlines() if symbols else []
            for metadata, symbol, name in zip(items, symbols, names, strict=True):
                written = assembly[symbol] if source else []
                yield Kernel(target, name, metadata, functions[symbol], written)


def read_kernels(path: Path, llvm_bin: Path) -> list[Kernel]:
    """The same without the stand-ins."""
    kernels = [kernel for kernel in read_all_kernels(path, llvm_bin) if not kernel.is_stand_in]
    if not kernels:
        raise ValueError(f"{path} holds no AMD kernels in an uncompressed offload bundle")
    return kernels
