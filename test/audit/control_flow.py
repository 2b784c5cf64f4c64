"""A kernel's basic blocks, its loops, and what may hold at each instruction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from machine_code import Instruction

JUMP = r"s_branch|s_set_?pc|s_add_pc"
BRANCH = rf"{JUMP}|s_cbranch"
NO_FALL_THROUGH = rf"{JUMP}|s_endpgm"


@dataclass(eq=False)
class Block:
    instructions: list[Instruction] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)


def signed(operand: str, bits: int) -> int:
    half = 1 << (bits - 1)
    return (int(operand.removeprefix("lit64(").removesuffix(")"), 0) + half) % (2 * half) - half


def branch_target(instructions: list[Instruction], index: int) -> int:
    """Beyond 128 KiB, clang adds to the program counter."""
    branch = instructions[index]
    if branch.matches("s_add_pc"):
        size = 12 if "lit64" in branch.text else 8
        return branch.address + size + signed(branch.operands[0], 32)
    if not branch.matches("s_set_?pc"):
        return branch.address + 4 + 4 * signed(branch.operands[0], 16)
    if not instructions[index - 3].matches("s_get_?pc"):
        raise ValueError(f"cannot follow the jump {branch.text}")
    addition = instructions[index - 2]
    return addition.address + signed(addition.operands[2], 32)


def basic_blocks(instructions: list[Instruction]) -> list[Block]:
    """The first is the entry."""
    target_of = {
        each.address: branch_target(instructions, index)
        for index, each in enumerate(instructions)
        if each.matches(BRANCH)
    }
    targets = set(target_of.values())
    blocks = [Block()]
    for instruction in instructions:
        if instruction.address in targets and blocks[-1].instructions:
            blocks.append(Block())
        blocks[-1].instructions.append(instruction)
        if instruction.matches(f"{BRANCH}|{NO_FALL_THROUGH}"):
            blocks.append(Block())
    blocks = [block for block in blocks if block.instructions]
    by_address = {block.instructions[0].address: block for block in blocks}
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        last = block.instructions[-1]
        if last.matches(BRANCH):
            block.successors.append(by_address[target_of[last.address]])
        if following and not last.matches(NO_FALL_THROUGH):
            block.successors.append(following)
    return blocks


def loops(blocks: list[Block]) -> list[list[Instruction]]:
    """The instructions of each natural loop, those of inner loops included."""
    predecessors: dict[Block, list[Block]] = {block: [] for block in blocks}
    latches: dict[Block, list[Block]] = {}
    # An edge to a block that the depth-first search is still inside closes a loop.
    seen, path = {blocks[0]}, {blocks[0]: iter(blocks[0].successors)}
    while path:
        block = next(reversed(path))
        successor = next(path[block], None)
        if successor is None:
            del path[block]
            continue
        predecessors[successor].append(block)
        if successor in path:
            latches.setdefault(successor, []).append(block)
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(successor.successors)

    found = []
    for header, pending in latches.items():
        body = {header}
        while pending:
            block = pending.pop()
            if block not in body:
                body.add(block)
                pending.extend(predecessors[block])
        found.append([each for block in blocks if block in body for each in block.instructions])
    return found


def worst_states(
    blocks: list[Block], after: Callable[[int, Instruction], int]
) -> Iterator[tuple[Instruction, int]]:
    """Each instruction, with the largest state that any path brings to it. The state starts as 0,
    and `after` must be bounded and monotonic."""
    entering = {blocks[0]: 0}
    pending = {blocks[0]: None}
    while pending:
        block = next(iter(pending))
        del pending[block]
        state = entering[block]
        for instruction in block.instructions:
            state = after(state, instruction)
        for successor in block.successors:
            if state > entering.get(successor, -1):
                entering[successor] = state
                pending[successor] = None
    for block, first_state in entering.items():
        state = first_state
        for instruction in block.instructions:
            yield instruction, state
            state = after(state, instruction)
