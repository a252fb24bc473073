from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from innersay.cli import options as o
from innersay.cli.configured import configured
from innersay.cli.output import show, show_json, show_table

if TYPE_CHECKING:
    from innersay.study.spec import Config


@configured("device", "dtype", "adapter", "thinking", "trust_remote_code")
def doctor(config: "Config", model: o.ModelName = None, json: o.Json = False) -> None:
    """Check the fast path against the plain one, and show how prompts are rendered and read."""
    from innersay.models.local.doctor import examine

    found = examine(config.subject())
    if json:
        show_json(asdict(found))
    else:
        show(f"{found.model} on {found.device} in {found.dtype}: {found.path} path, kernels {found.kernel}")
        show("\n".join(found.notes))
        show(f"Rendered prompt ({found.tokens} tokens):\n{found.prompt}\n")
        show_table(
            ("label", "tokens that count for it"),
            ((k, " ".join(map(repr, v))) for k, v in found.labels.items()),
        )
        show()
        show_table(
            ("site", "positions", "text"),
            ((s.site, f"{s.start}:{s.stop}", repr(s.text)) for s in found.sites),
        )
        show()
        show_table(("against the plain path", "relative error"), ((k, f"{v:.1e}") for k, v in found.errors.items()))
        show(f"\nPlain path {found.plain_seconds:.1f} s, {found.path} path {found.seconds:.1f} s.")
        agrees = "They agree" if found.passed else "They DO NOT agree. Try --dtype float32; they should be"
        show(f"{agrees} within {found.tolerance:g}.")
    if not found.passed:
        raise typer.Exit(1)
