"""Counts the instructions of the kernels' hot loops on NEON, and estimates their cycles.

Run it as `./dev arm-cycles`. It compiles each kernel's file for aarch64 as the product does, finds
the innermost loops, and gives each to llvm-mca. That assumes that every load hits the first cache
and that every branch is foreseen, so the cycles are lower bounds and not measurements.
"""

import argparse
import functools
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# LLVM schedules the Cortex-A76 as a Cortex-A57. The Neoverse N1 is derived from the A76, and has a
# model of its own.
PROCESSORS = {"A55": "cortex-a55", "A76": "neoverse-n1"}
ITERATIONS = 100


@dataclass(frozen=True)
class HotLoop:
    """The shortest innermost loop of a function that has certain instructions."""

    work: str  # What one pass through the loop does.
    file: str
    function: str  # A pattern for its demangled name.
    mnemonics: str = ""  # A pattern for its mnemonics, joined by spaces.


HOT_LOOPS = [
    HotLoop("16 Y, from 720p", "resample.cc", "<1, true, true, StoreFine>"),
    HotLoop("16 U or V, from 720p", "resample.cc", "<1, false, false, StoreFine>"),
    HotLoop("16 Y, from 1080p", "resample.cc", "<3, false, false, StoreFine>"),
    HotLoop("16 U or V, from 1080p", "resample.cc", "<2, false, false, StoreFine>"),
    HotLoop("16 Y, from 1440p", "resample.cc", "<2, true, true, StoreFine>"),
    HotLoop("16 pixels from YUV to NHWC", "colors.cc", "convert_to_pixels<true, 3>"),
    HotLoop("16 bytes of BGR, from 720p", "resample.cc", "<2, true, true, StoreLevels>"),
    HotLoop("16 bytes of BGR, from 1080p", "resample.cc", "<3, false, false, StoreLevels>"),
    HotLoop("16 levels to int8, with a mean and std", "levels.cc", "to_bytes<signed char>"),
    HotLoop("16 levels to float32", "levels.cc", "to_floats<float>"),
    HotLoop("16 floats to int8", "quantize.cc", "<Quantize<signed char>", "(fdiv.*){4}"),
    HotLoop("16 int8 to floats", "quantize.cc", "<Dequantize<signed char>", "(fmul.*){4}"),
    HotLoop("Scan 192 bytes of NHWC", "scan.cc", "scan_rows", "(smax.*){12}"),
    HotLoop("Scan 128 bytes of NCHW", "scan.cc", "scan_equal_planes", "(smax.*){8}"),
    HotLoop("The best of 4 planes, for 16 cells", "ranks.cc", "best_in_planes", "(smax.*){4}"),
    HotLoop("8 bins of the sides of boxes", "tables.cc", "mean_of_bins", "(ldrb.*){8}"),
    HotLoop("8 look-ups, as of prototypes", "tables.cc", "look_up_four", "(ldrb.*){8}"),
    HotLoop("16 terms of a weighted sum", "lanes.cc", "run_rows", "(fmul ){4}(fadd ){4}"),
    HotLoop("8 sigmoids", "exponentials.cc", "sigmoids", "fdiv.*fdiv"),
    HotLoop("NMS against 4 boxes", "detection.cc", "overlaps_any", "fdiv"),
    HotLoop("A mask prototype, for 32 pixels", "detection.cc", "combine_proto", "(fmla.*){8}"),
    HotLoop("16 pixels of a mask", "detection.cc", "blend_signs", "(fcmgt.*){4}"),
]


@dataclass(frozen=True)
class Loop:
    function: str
    instructions: tuple[str, ...]

    @property
    def neon_count(self) -> int:
        return sum(bool(re.search(r"\b(v\d+\.|q\d+\b)", line)) for line in self.instructions)


def output_of(command: list[str | Path], text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def assembly_of(file: str) -> str:
    flags = ["-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-ffp-contract=off", "-S", "-o", "-"]
    folders = [f"-I{ROOT / folder}" for folder in ("include", "src", ".dev/arm/include")]
    only_neon = "-DHWY_DISABLED_TARGETS=(~(HWY_NEON_WITHOUT_AES|HWY_EMU128))"
    source = ROOT / "src/kernels" / file
    return output_of(["aarch64-linux-gnu-g++", *flags, *folders, only_neon, source])


def innermost_loops(body: str) -> Iterator[tuple[str, ...]]:
    """Each run of instructions from a label to a branch back to it, with no loop or call inside."""
    instructions: list[str] = []
    labels: dict[str, int] = {}
    last_end = 0
    for line in body.splitlines():
        if line.endswith(":"):
            labels[line[:-1]] = len(instructions)
        elif re.match(r"\t[a-z]", line):
            instructions.append(line.strip())
            branch = re.fullmatch(r"\t(b\.?(?!l\t)[a-z]*|[ct]bn?z)\t.*?(\.L\d+)", line)
            start = labels.get(branch[2], -1) if branch else -1
            run = tuple(instructions[start:])
            leaves = any(re.match(r"(b|bl|br|ret)\b", each) for each in run[:-1])
            if start >= last_end and not leaves:
                last_end = len(instructions)
                yield run


@functools.cache
def loops_of(file: str) -> list[Loop]:
    functions = re.findall(r"^(_Z\S*N_NEON\S*):\n(.*?)^\t\.size", assembly_of(file), re.M | re.S)
    names = output_of(["aarch64-linux-gnu-c++filt"], "\n".join(name for name, _ in functions))
    names = re.sub(r"(amble::kernels|hwy|N_NEON\w*|\(anonymous namespace\))::", "", names)
    return [
        Loop(name, instructions)
        for name, (_, body) in zip(names.splitlines(), functions, strict=True)
        for instructions in innermost_loops(body)
    ]


def cycles(loop: Loop, processor: str) -> float:
    command = [f"{ROOT}/.dev/llvm/bin/llvm-mca", "-mtriple=aarch64", f"-mcpu={processor}"]
    report = output_of([*command, f"-iterations={ITERATIONS}"], "\n".join(loop.instructions))
    return int(report.split("Total Cycles:")[1].split()[0]) / ITERATIONS


def find(hot: HotLoop) -> Loop:
    loops = [
        loop
        for loop in loops_of(hot.file)
        if re.search(hot.function, loop.function)
        and re.search(hot.mnemonics, " ".join(line.split()[0] for line in loop.instructions))
    ]
    if not loops:
        raise SystemExit(f"{hot.file} has no loop for '{hot.work}'; see --all, and edit HOT_LOOPS")
    return min(loops, key=lambda loop: len(loop.instructions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", nargs="+", metavar="FILE", help="every NEON loop of these kernels")
    parser.add_argument("--listing", action="store_true", help="print the instructions too")
    arguments = parser.parse_args()
    if arguments.all:
        loops = [loop for file in arguments.all for loop in loops_of(file) if loop.neon_count > 1]
        rows = [(loop.function.split("(")[0], loop) for loop in loops]
    else:
        rows = [(hot.work, find(hot)) for hot in HOT_LOOPS]
    print(f"| One pass | Instructions | Of them NEON | {' | '.join(PROCESSORS)} |")
    print("|---" * (3 + len(PROCESSORS)) + "|")
    for name, loop in rows:
        estimates = " | ".join(f"{cycles(loop, each):.0f}" for each in PROCESSORS.values())
        print(f"| {name} | {len(loop.instructions)} | {loop.neon_count} | {estimates} |")
        if arguments.listing:
            print("\n".join(f"    {line}" for line in loop.instructions))


if __name__ == "__main__":
    main()
