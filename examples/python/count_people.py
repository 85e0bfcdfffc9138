"""Counts the people who enter a zone of a video or of a camera's stream.

    python count_people.py MODEL VIDEO LEFT,TOP,RIGHT,BOTTOM

VIDEO is a file or an address such as rtsp://..., and the zone is in its pixels. A person is in the
zone while their feet are. It needs `pip install av supervision trackers`.
"""

import sys

import av
import numpy as np
import supervision as sv
from trackers import ByteTrackTracker

import amble

NO_TRACK = -1  # The tracker's number for a detection that it does not follow yet.


def count_people(model: amble.Model, video: str, corners: list[int]) -> int:
    left, top, right, bottom = corners
    zone = sv.PolygonZone(np.array([(left, top), (right, top), (right, bottom), (left, bottom)]))
    tracker = ByteTrackTracker(track_activation_threshold=0.5, high_conf_det_threshold=0.4)
    counted: set[int] = set()
    with av.open(video) as source:
        frames = (frame.to_ndarray(format="rgb24") for frame in source.decode(video=0))
        # The tracker uses weak detections to hold on to people whom it already follows.
        for number, results in enumerate(model.stream(frames, "rgb", classes="person", conf=0.1)):
            people = tracker.update(results.to_supervision())
            inside = np.asarray(people.tracker_id, int)[zone.trigger(people)]
            for person in sorted(set(inside) - counted - {NO_TRACK}):
                print(f"frame {number}: person {person} entered")
                counted.add(person)
    return len(counted)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        with amble.load(sys.argv[1]) as detector:
            total = count_people(detector, sys.argv[2], [int(n) for n in sys.argv[3].split(",")])
    except av.FFmpegError as error:  # Its whole text would quote the address, with any password.
        sys.exit(f"cannot read the video: {error.strerror}")
    print(f"people who entered: {total}")
