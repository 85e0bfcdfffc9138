"""Runs four RTSP streams on a replay device, restarts their server, and watches the memory.

`./dev soak` runs it for ten minutes, and test_streams.py for a few seconds.
"""

import argparse
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from cameras import PASSWORD, LiveRun, RtspServer, tile_clip
from tiles import box, compile_tiles, found, picture, save, slow_device

STREAMS = 4
RESTARTS = 3
# The allocator's own ups and downs. A leak of 40 bytes a frame would pass this in ten minutes.
MOST_GROWTH_KB = 2048


def run_command(*arguments, cwd=None):
    subprocess.run(["amble", *arguments], cwd=cwd, check=True, capture_output=True)


def usage(pid):
    """The resident kilobytes, threads and open files of a process and its children."""
    totals = [0, 0, 0]
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            status = (folder / "status").read_text()
            if re.search(rf"^P?Pid:\s+{pid}$", status, re.MULTILINE):
                totals[0] += int(re.search(r"VmRSS:\s+(\d+)", status)[1])
                totals[1] += int(re.search(r"Threads:\s+(\d+)", status)[1])
                totals[2] += len(list((folder / "fd").iterdir()))
        except (FileNotFoundError, ProcessLookupError):
            continue  # Some other process has just ended.
    return totals


def soak(model, folder, seconds, restarts):
    """Asserts that all is well, and returns a report."""
    device = slow_device(run_command, model, save(folder / "a.png", picture(2)), latency=2)
    counts, wrong_lines = [0] * STREAMS, []

    def count(line):
        # Every frame is either run or counted as dropped, across all restarts.
        in_order = line["frame"] == counts[line["stream"]] + line["dropped"]
        if not in_order or found(line) != [(box(2), 1)]:
            wrong_lines.append(line)
        counts[line["stream"]] += 1

    with RtspServer(tile_clip(folder / "clip.mp4", 48), STREAMS) as server:
        addresses = [server.address(number) for number in range(STREAMS)]
        with LiveRun(model, *addresses, *device, on_line=count) as run:
            samples = []
            for period in range(restarts + 1):
                if period > 0:
                    server.stop()
                    server.start()
                run.wait_for(lambda n=period: run.log.count("is running") == n * STREAMS)
                goal = [done + 5 for done in counts]
                time.sleep(seconds / (restarts + 1))
                run.wait_for(lambda goal=goal: all(map(int.__ge__, counts, goal)))
                samples.append(usage(run.process.pid))
            assert run.end(signal.SIGINT) == 0, run.log

    report = run.log + "".join(
        f"after {period} restarts: {kilobytes} kB, {threads} threads, {files} open files\n"
        for period, (kilobytes, threads, files) in enumerate(samples)
    )
    assert not wrong_lines, wrong_lines[:5]
    assert run.log.count("warning: lost stream") == restarts * STREAMS, report
    assert PASSWORD not in run.log
    assert samples[-1][0] - samples[0][0] <= MOST_GROWTH_KB, report
    assert samples[-1][1:] == samples[0][1:], report
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as name:
        model = compile_tiles(run_command, Path(name), batch=1)
        print(soak(model, Path(name), seconds, RESTARTS), end="")
