"""Servers on the loopback that stand in for cameras, and a running `amble run` to watch."""

import contextlib
import http.server
import json
import os
import signal
import socket
import subprocess
import threading
import time

import cv2
from tiles import picture

PASSWORD = "hunter2"
# Every wait is for an event. This only keeps a fault from hanging the tests.
PATIENCE = 90


def wait_for(condition, what=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, what()
        time.sleep(0.02)


def ffmpeg(arguments, frames=(), cwd=None):
    """Runs FFmpeg, at 25 frames a second on any BGR `frames`, and returns its standard output."""
    if frames:
        height, width, _ = frames[0].shape
        arguments = f"-f rawvideo -pix_fmt bgr24 -s {width}x{height} -i - {arguments}"
    command = ["ffmpeg", "-v", "error", "-y", *arguments.split()]
    pixels = b"".join(frame.tobytes() for frame in frames)
    return subprocess.run(command, input=pixels, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout


def tile_clip(path, frames):
    """H.264 in which frame i has tile i % 6, and every sixth is a key frame."""
    pictures = [picture(index % 6) for index in range(frames)]
    ffmpeg(f"-pix_fmt yuv420p -preset ultrafast -g 6 {path.name}", pictures, path.parent)
    return path


def probe(path):
    """What ffprobe says of a video that it decodes with no error."""
    command = ["ffprobe", "-v", "error", "-count_frames", "-show_streams", "-of", "json", path]
    done = subprocess.run(command, capture_output=True, check=True)
    assert not done.stderr
    return json.loads(done.stdout)["streams"][0]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class RtspServer:
    """MediaMTX, to which FFmpeg sends `clip` over and over as the streams cam0, cam1 and so on."""

    def __init__(self, clip, count=1):
        self._clip, self._count, self._port = clip, count, free_port()
        self._processes = []
        reader = {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "read"}]}
        publisher = {"user": "any", "permissions": [{"action": "publish"}]}
        # It speaks nothing but RTSP over TCP, on the loopback.
        others = ["api", "hls", "metrics", "playback", "pprof", "rtmp", "srt", "webrtc"]
        settings = dict.fromkeys(others, False) | {
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [reader, publisher],
            "paths": {"all_others": {}},
        }
        self._settings = clip.with_name(f"server-{self._port}.yml")
        self._settings.write_text(json.dumps(settings))

    def address(self, number=0, password=PASSWORD):
        return f"rtsp://admin:{password}@127.0.0.1:{self._port}/cam{number}"

    def start(self):
        log = self._settings.with_suffix(".log")
        with log.open("w") as file:
            self._processes.append(subprocess.Popen(["mediamtx", self._settings], stdout=file))
        wait_for(lambda: "listener opened" in log.read_text(), log.read_text)
        command = ["ffmpeg", "-v", "quiet", "-nostdin", "-re", "-stream_loop", "-1"]
        command += ["-i", self._clip]
        for number in range(self._count):
            command += ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
            command.append(f"rtsp://127.0.0.1:{self._port}/cam{number}")
        self._processes.append(subprocess.Popen(command))
        wait_for(lambda: log.read_text().count("is publishing") == self._count, log.read_text)

    def stop(self):
        while self._processes:
            process = self._processes.pop(0)
            process.kill()
            process.wait()

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.callback(self.stop)
            self.start()
            stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stop()


@contextlib.contextmanager
def http_server(answer, tls=None):
    """Serves `answer(handler)`, and gives its address. `handler.server.over` is set at the end."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(OSError):
                answer(self)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.over = threading.Event()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.over.set()
            server.shutdown()


def send_file(handler, content):
    handler.send_response(200)
    handler.send_header("Content-Length", str(len(content)))
    handler.end_headers()
    handler.wfile.write(content)


def send_jpegs(handler, count=10**9):
    """What a camera's MJPEG address sends. Frame i has tile i % 6. It stalls after `count`."""
    handler.send_response(200)
    handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
    handler.end_headers()
    for index in range(count):
        jpeg = cv2.imencode(".jpg", picture(index % 6))[1].tobytes()
        heading = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
        handler.wfile.write(heading.encode() + jpeg + b"\r\n")
        if handler.server.over.wait(0.02):
            return
    handler.server.over.wait()


class LiveRun:
    """`amble run --json` in a process group of its own. `on_line` sees each line as it comes."""

    def __init__(self, *arguments, on_line=None, **options):
        self.lines, self.messages = [], []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = ["amble", "run", *map(str, arguments), "--json"]
        self.process = subprocess.Popen(command, process_group=0, **pipes, **options)
        on_line = on_line or self.lines.append
        self._readers = [
            self._read(self.process.stdout, lambda line: on_line(json.loads(line))),
            self._read(self.process.stderr, lambda line: self.messages.append(line.decode())),
        ]

    @staticmethod
    def _read(pipe, take):
        def read():
            with pipe:
                for line in pipe:
                    take(line)

        thread = threading.Thread(target=read)
        thread.start()
        return thread

    @property
    def log(self):
        return "".join(self.messages)

    def wait_for(self, condition):
        def is_met():
            assert self.process.poll() is None, self.log
            return condition()

        wait_for(is_met, lambda: self.log)

    def end(self, *signals):
        """Sends any signals to the whole group, as a terminal does. Returns the exit status."""
        for each in signals:
            os.killpg(self.process.pid, each)
        self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join()
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.end(signal.SIGKILL)
