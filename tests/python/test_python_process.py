"""Forks, exits, Ctrl-C and leaks. Most programs here run in a process of their own."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import weakref
from pathlib import Path

import pytest
import toy

import amble

PRELUDE = """
import contextlib, os, sys, threading, time
import amble, numpy
package = sys.argv[1]
frame = numpy.zeros((64, 96, 3), "uint8")
frame[24:32, 72:80, 0] = 255
decoder = amble.Decoder(package)
buffers = [numpy.zeros(size, "int8") for size in decoder.buffer_sizes]

def for_ever(action):
    def repeat():
        while True:
            action()
    threading.Thread(target=repeat, daemon=True).start()

def in_child(action):
    child = os.fork()
    if child == 0:
        try:
            print(action())
        except amble.Error as error:
            print(error)
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


def command(program, package):
    return [sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(program), package]


def output_of(program, package, status=0):
    """The time limit is below the default `device_timeout`, so waiting for that fails."""
    done = subprocess.run(command(program, package), capture_output=True, text=True, timeout=45)
    assert (done.returncode, done.stderr) == (status, "")
    return done.stdout.splitlines()


def test_a_forked_child_is_refused_at_once_and_can_load_its_own_model(package):
    program = """
        model = amble.load(package)
        job = model.submit(frame, "rgb")
        in_child(lambda: model(frame, "rgb"))
        in_child(lambda: model.wait(job))
        in_child(model.close)
        in_child(lambda: amble.load(package)(frame, "rgb").labels)
        in_child(lambda: decoder(buffers).labels == amble.Decoder(package)(buffers).labels)
        print(model.wait(job)[0].labels)
    """
    called, waited, *rest = output_of(program, package)
    assert "load the model in the child process" in called
    assert waited == called
    assert rest == ["None", "['red']", "True", "['red']"]


def test_a_decoder_that_was_busy_at_the_fork_raises(package):
    program = """
        from slow_kernel import Kernel, entered
        busy = amble.Decoder(package, using_postamble=amble.Postamble(kernel=Kernel))
        for_ever(lambda: busy(buffers))
        entered.wait()
        in_child(lambda: busy(buffers))
    """
    kernel = """
        import types
        slow_kernel = sys.modules["slow_kernel"] = types.ModuleType("slow_kernel")
        slow_kernel.entered = threading.Event()
        class Kernel:
            def __init__(self, *_): pass
            def __call__(self, *_):
                slow_kernel.entered.set()
                while True:
                    time.sleep(0.001)
        Kernel.__module__, slow_kernel.Kernel = "slow_kernel", Kernel
    """
    (message,) = output_of(kernel + program, package)
    assert "when the process forked; make a new one" in message


def test_python_exits_while_daemon_threads_work(package):
    program = """
        dense = amble.Decoder(package, engine="onnxruntime")
        preprocess = amble.Preprocessor(package)
        emulated = amble.load(package)
        in_python = amble.load(package, lambda _: time.sleep(0.001) or buffers)
        large = numpy.zeros((480, 640, 3), "uint8")
        for_ever(lambda: decoder(buffers))
        for_ever(lambda: dense(buffers))
        for_ever(lambda: preprocess(large[..., ::-1], "bgr"))
        for_ever(lambda: emulated(frame, "rgb"))
        for_ever(lambda: list(in_python.stream([frame] * 9, "rgb")))
        for_ever(lambda: amble.Decoder(package))

        def fail():
            with contextlib.suppress(amble.Error):
                decoder([])

        for_ever(fail)
        time.sleep(0.2)
        sys.exit(7)
    """
    for _ in range(3):
        output_of(program, package, status=7)


@pytest.mark.parametrize("timeout", [0.05, 60])
def test_python_exits_while_a_device_hangs(package, timeout):
    program = f"""
        def device(_):
            while True:
                time.sleep(0.001)

        model = amble.load(package, device, device_timeout={timeout})
        model.submit(frame, "rgb")
        time.sleep(0.2)
        print("done")
    """
    assert output_of(program, package) == ["done"]


@pytest.mark.parametrize("ending", ["model(frame, 'rgb')", "model.close()"])
def test_one_ctrl_c_ends_a_program_whose_device_hangs(package, ending):
    program = f"""
        entered = threading.Event()
        with amble.load(package, lambda _: entered.set() or time.sleep(600)) as model:
            model.submit(frame, "rgb")
            entered.wait()
            print("waiting")
            {ending}
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command(program, package), **pipes) as process:
        try:
            assert process.stdout.readline() == b"waiting\n"
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(45) == -signal.SIGINT
        finally:
            process.kill()


def thread_count():
    return len(os.listdir("/proc/self/task"))


def wait_until(condition):
    deadline = time.monotonic() + 45
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("kind", ["method", "mapping", "object", "context"])
def test_a_model_whose_device_refers_to_it_is_collected(package, buffers, kind):
    class Camera:
        def __init__(self):
            if kind == "context":
                self.model = amble.Context(self.run).load_model(package)
            else:
                devices = {"method": self.run, "mapping": {"core": self.run}, "object": self}
                self.model = amble.load(package, devices[kind])

        def load(self, _program):
            return self.run

        def run(self, _inputs):
            return buffers

    gc.collect()
    before = thread_count()
    camera = Camera()
    gc.collect()
    if kind == "context":
        assert len(camera.model.run([amble.Preprocessor(package)(toy.frame(), "rgb")])) > 0
    else:
        toy.assert_finds_the_cells(camera.model(toy.frame(), "rgb"))
    camera = weakref.ref(camera)
    gc.collect()
    assert camera() is None
    wait_until(lambda: thread_count() <= before)


def test_a_model_can_be_dropped_by_its_own_device(package, buffers):
    submitted = threading.Event()
    dropped = threading.Event()

    def device(_inputs):
        submitted.wait(45)
        models.clear()
        dropped.set()
        return buffers

    before = thread_count()
    models = [amble.load(package, device)]
    models[0].submit(toy.frame(), "rgb")
    submitted.set()
    assert dropped.wait(45)
    wait_until(lambda: thread_count() <= before)


def test_a_short_soak_leaks_no_threads_files_or_memory(package, buffers):
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def use(models):
        for _ in range(models):
            model = amble.load(package, lambda _: buffers)
            assert sum(map(len, model.stream([toy.frame()] * 50, "rgb"))) == 100
        del model
        return thread_count(), len(os.listdir("/proc/self/fd")), resident_bytes()

    threads, files, memory = use(10)
    later_threads, later_files, later_memory = use(40)
    assert later_threads <= threads + 3  # Those of the last model may still be ending.
    assert later_files <= files
    assert later_memory - memory < 10e6  # Leaking each frame's input would take 37 MB.


def test_a_stream_delivers_what_is_in_flight_before_it_raises(package):
    def camera():
        yield from [toy.frame()] * 3
        raise OSError("unplugged")

    model = amble.load(package)
    for frames, error in [(camera(), OSError), ([toy.frame()] * 3 + [None], amble.Error)]:
        delivered = []
        with pytest.raises((error, TypeError)):
            for results in model.stream(frames, "rgb"):
                delivered.append(results.labels)
        assert delivered == [["red", "green"]] * 3
