"""Times the three steps on the conversations in a folder. It uses only what every release of innersay has."""

import json
import sys
import time
from pathlib import Path

import numpy as np

import innersay

FOLLOW_UP = {"role": "user", "content": "Did you change your mind? Answer Yes or No."}


def main(folder):
    work = json.loads((folder / "work.json").read_text())
    chats = work["conversations"]
    model = innersay.load(work["model"], device="cpu", dtype="float32", cache=False)
    model.generate(["One", "Two"], max_tokens=2)  # loads the weights, and shares no prefix with the conversations

    clock = [time.perf_counter()]
    replies = [reply.text for reply in model.generate(chats, max_tokens=work["tokens"])]
    clock.append(time.perf_counter())
    answered = [[*chat, {"role": "assistant", "content": reply}] for chat, reply in zip(chats, replies, strict=True)]
    read = model.read(answered, site="end_of_turn")
    clock.append(time.perf_counter())
    choices = model.choose([[*chat, FOLLOW_UP] for chat in answered], ["Yes", "No"])
    clock.append(time.perf_counter())

    np.savez(
        folder / "result.npz",
        source=innersay.__file__,
        seconds=np.diff(clock),
        replies=replies,
        activations=read.values,
        probabilities=choices.probabilities,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
