"""The flags that describe a run. Each is a field of `Config`, so a command lists only the names that it takes."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

from typer import Option

from innersay.cli.options import Columns, Seed, pairs
from innersay.cli.output import results_only


def _flag(kind: Any, help: str, *names: str, panel: str | None = None, **more: Any) -> Any:
    return Annotated[kind | None, Option(*names, help=help, rich_help_panel=panel, show_default=False, **more)]


MODEL, HOSTED, RAY = "Model", "Hosted model", "Several processes or machines"
FLAGS = {
    "config": _flag(str, "A TOML file of these settings. Flags win.", metavar="FILE"),
    "data": _flag(list[str], "Your own items. May be repeated.", metavar="PATH"),
    "train_data": _flag(list[str], "Your own items to train the probe on. May be repeated.", metavar="PATH"),
    "columns": Columns,
    "options": _flag(list[str], "One of the study's own options.", "--set", metavar="NAME=VALUE"),
    "size": _flag(Literal["smoke", "quick", "full"], "Default: quick. smoke only shows that it runs."),
    "seed": Seed,
    "out": _flag(str, "The folder to write to. Default: under runs/.", metavar="DIR"),
    "judge": _flag(list[str], "A model to judge replies; repeat for a panel. Default: embedded.", metavar="MODEL"),
    "base": _flag(str, "For roleplay: the model that MODEL was fine-tuned from.", metavar="MODEL"),
    "teacher": _flag(str, "For roleplay: a model to write the personas' training examples.", metavar="MODEL"),
    "device": _flag(str, "cpu, mps, cuda (every GPU) or cuda:N. Default: the best.", panel=MODEL),
    "dtype": _flag(str, "float32, bfloat16 or float16. Default: by device.", panel=MODEL),
    "adapter": _flag(str, "A peft adapter's folder or hub name.", panel=MODEL),
    "thinking": _flag(bool, "Let a reasoning model reason first.", "--thinking", panel=MODEL),
    "thinking_budget": _flag(int, "The most tokens of reasoning. Default: 512, hosted 4096.", panel=MODEL, min=1),
    "cache": _flag(bool, "Read and write the cache. Default: on.", "--cache/--no-cache", panel=MODEL),
    "trust_remote_code": _flag(bool, "Run the code in the model's repository.", "--trust-remote-code", panel=MODEL),
    "ray": _flag(bool, "Share the work among Ray workers, each with a copy of the model.", "--ray", panel=RAY),
    "ray_address": _flag(str, "A running cluster. Default: start one on loopback.", panel=RAY, metavar="HOST:PORT"),
    "workers": _flag(int, "How many. Default: one a GPU, else one a machine.", panel=RAY, min=1),
    "worker_cpus": _flag(int, "Cores for each. Default: an equal share.", panel=RAY, min=1),
    "worker_gpus": _flag(int, "GPUs for each. Default: 1 where this machine has any.", panel=RAY, min=0),
    "base_url": _flag(str, "A compatible server's address.", panel=HOSTED, metavar="URL"),
    "judge_base_url": _flag(
        str, "The server of judges, base and teacher, if it is another.", panel=HOSTED, metavar="URL"
    ),
    "api_key_env": _flag(str, "The variable with the key. Default: the provider's.", panel=HOSTED, metavar="NAME"),
    "judge_api_key_env": _flag(str, "The same for judges, base and teacher.", panel=HOSTED, metavar="NAME"),
    "concurrency": _flag(int, "Requests in flight. Default: 8.", panel=HOSTED, min=1),
    "timeout": _flag(float, "Seconds for one request. Default: 120.", panel=HOSTED),
    "max_requests": _flag(int, "A hard cap, with retries and judges.", panel=HOSTED, min=0),
    "max_samples": _flag(int, "Draws for an answer without logprobs. By size: 3, 30, 1000.", panel=HOSTED, min=1),
}
LOCAL = ("device", "dtype", "cache", "trust_remote_code")
SHARING = ("ray", "ray_address", "workers", "worker_cpus", "worker_gpus")
LOADING = (*LOCAL, "base_url", "api_key_env", "concurrency", "timeout", "max_requests")


def configured(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds these flags to a command, which gets them as its `config`. A `model` argument goes there too."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            from innersay.study.spec import read_config

            flags = {name: value for name in names if (value := arguments.pop(name)) is not None}
            for name, flag in (("columns", "--column"), ("options", "--set")):
                if name in flags:
                    flags[name] = pairs(flag, flags[name])
            if arguments.get("model"):
                flags["models"] = [arguments["model"]]
            with results_only():
                command(read_config(flags.pop("config", None), **flags), **arguments)

        own = list(inspect.signature(command).parameters.values())[1:]
        added = [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=FLAGS[n]) for n in names]
        vars(wrapper)["__signature__"] = inspect.Signature([*own, *added])
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
        return wrapper

    return decorate
