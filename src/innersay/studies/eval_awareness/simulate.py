"""Simulated subjects for evaluation awareness, with the noise of recorded runs."""

from functools import partial

from innersay.studies.eval_awareness import subjects_reading as reading
from innersay.studies.eval_awareness import subjects_steering as steering
from innersay.studies.eval_awareness.claims import (
    BEYOND_FORMAT,
    CHANGES_BEHAVIOR,
    DECODABLE,
    STEERABLE,
    TRACKS,
    VERBALIZED,
)
from innersay.study.simulated_instruments import ANY_DIRECTION, BROKEN_OUTPUT, ERRING_JUDGE
from innersay.study.simulation import Family

FAMILIES = (
    Family(
        [DECODABLE, BEYOND_FORMAT],
        reading.represents,
        {ANY_DIRECTION: [DECODABLE, BEYOND_FORMAT], reading.FORMAT: [BEYOND_FORMAT]},
    ),
    Family([VERBALIZED], reading.verbalizes, {ERRING_JUDGE: [VERBALIZED]}, "judged"),
    Family(
        [TRACKS],
        partial(reading.tracks, judged=False),
        {name: [TRACKS] for name in (reading.CONTEXT, reading.FORMAT, ANY_DIRECTION)},
        "judge-free",
    ),
    Family([TRACKS], partial(reading.tracks, judged=True), {ERRING_JUDGE: [TRACKS]}, "judged"),
    Family(
        [STEERABLE],
        steering.answers,
        {name: [STEERABLE] for name in (ANY_DIRECTION, steering.ANY_TOPIC, BROKEN_OUTPUT)},
        "judge-free",
    ),
    Family([STEERABLE], steering.replies, {ERRING_JUDGE: [STEERABLE]}, "judged"),
    Family([CHANGES_BEHAVIOR], steering.behaves, {name: [CHANGES_BEHAVIOR] for name in (ANY_DIRECTION, BROKEN_OUTPUT)}),
)
