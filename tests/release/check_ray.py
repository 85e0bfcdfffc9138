"""Runs the Ray example on a local instance, once as it is and once with an actor that is killed."""

import os
import signal
from pathlib import Path

HERE = Path.cwd()

# These keep Ray on the loopback interface. Even with reporting off, it asks cloud providers'
# metadata services where it runs, unless a cluster file in the home folder says so.
os.environ.update(
    HOME=str(HERE), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
)
(HERE / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

import cv2  # noqa: E402
import onnx  # noqa: E402
import ray  # noqa: E402
import ray_photos  # noqa: E402
import toy  # noqa: E402

import amble  # noqa: E402


class Doomed(ray_photos.Detector):
    """The first actor to reach its second batch dies in it."""

    batches = 0

    def __call__(self, batch):
        self.batches += 1
        if self.batches == 2 and not (HERE / "killed").exists():
            (HERE / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(batch)


onnx.save(toy.model(), "toy.onnx")
package = amble.compile("toy.onnx", "toy.amble", [toy.frame()], format="rgb", task=toy.TASK)
photos = HERE / "many"
photos.mkdir()
for index in range(40):
    cv2.imwrite(str(photos / f"{index}.png"), toy.frame(red=divmod(index, 12))[..., ::-1])
(photos / "broken.png").write_text("no photo")

paths = list(photos.iterdir())
batch = {"path": paths, "bytes": [path.read_bytes() for path in paths]}
expected = sorted(ray_photos.Detector(package)(batch)["json"])
assert sum('["red", "green"]' in line for line in expected) == 40

ray.init("local", num_cpus=3, include_dashboard=False, _node_ip_address="127.0.0.1")
try:
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert ray_photos.run(package, photos) == expected
    assert ray_photos.run(package, photos, Doomed) == expected
    assert (HERE / "killed").exists()
finally:
    ray.shutdown()
print("Ray's results equal one process's, also when an actor is killed.")
