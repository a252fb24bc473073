import typer

from innersay.cli import options as o
from innersay.cli.configured import configured
from innersay.cli.output import show, show_json, show_table
from innersay.common.documents import Document
from innersay.study.spec import RunSpec


@configured("device", "dtype", "adapter", "thinking", "thinking_budget", "trust_remote_code")
def doctor(spec: RunSpec, model: o.ModelName = None, json: o.Json = False) -> None:
    """Check the fast path against the plain one, and show how prompts are rendered and read."""
    from innersay.workflows.doctor import doctor
    from innersay.workflows.loader import Loader

    found = doctor(Loader(spec))
    if json:
        show_json(found)
    else:
        _show(found)
    if not found["passed"]:
        raise typer.Exit(1)


def _show(found: Document) -> None:
    show("{model} on {device} in {dtype}: {path} path, kernels {kernel}".format(**found))
    show("\n".join(found["notes"]))
    show("Rendered prompt ({tokens} tokens):\n{prompt}\n".format(**found))
    labels = [(label, " ".join(map(repr, tokens))) for label, tokens in found["labels"].items()]
    show_table(("label", "tokens that count for it"), labels)
    show()
    sites = [(one["site"], f"{one['start']}:{one['stop']}", repr(one["text"])) for one in found["sites"]]
    show_table(("site", "positions", "text"), sites)
    show()
    if found["reasoning"]:
        _show_reasoning(found["reasoning"])
    errors = [(name, f"{error:.1e}") for name, error in found["errors"].items()]
    show_table(("against the plain path", "relative error"), errors)
    show("\nPlain path {plain_seconds:.1f} s, {path} path {seconds:.1f} s.".format(**found))
    if found["passed"]:
        show(f"They agree within {found['tolerance']:g}.")
    else:
        show(f"They DO NOT agree. Try --dtype float32; they should be within {found['tolerance']:g}.")


def _show_reasoning(reasoning: Document) -> None:
    show("Reasoning on {question!r}:\n{trace}\n".format(**reasoning))
    if reasoning["finished"]:
        show(f"It finished within {reasoning['budget']} tokens.")
    else:
        show(f"It DID NOT finish within {reasoning['budget']} tokens, and was closed. Raise --thinking-budget.")
    show(f"Answer: {reasoning['answer']!r}")
    shares = ", ".join(f"{option} {share:.3f}" for option, share in reasoning["probabilities"].items())
    show(f"Mass on Yes and No after the reasoning: {reasoning['mass']:.3f} ({shares})\n")
