from typing import Annotated

import typer

from innersay.cli import options as o
from innersay.cli.output import show, show_json, show_table
from innersay.models.cache import Cache, UnusableCache, remove_cache_file

app = typer.Typer()


@app.callback(invoke_without_command=True)
def default(context: typer.Context, json: o.Json = False) -> None:
    """Show the cache of finished work, or clear it. INNERSAY_CACHE moves it, and INNERSAY_CACHE_GB limits it."""
    if context.invoked_subcommand is None:
        usage(json)


@app.command("show")
def usage(json: o.Json = False) -> None:
    """Entries and size for each model."""
    cache = Cache()
    rows = cache.usage()
    if json:
        models = [{"model": model, "entries": entries, "bytes": size} for model, entries, size in rows]
        show_json({"path": str(cache.path), "models": models})
    else:
        show(str(cache.path))
        show_table(("model", "entries", "MB"), ((model, n, f"{size / 1e6:.1f}") for model, n, size in rows))


@app.command()
def clear(model: Annotated[str | None, typer.Argument(help="Only this model's entries.")] = None) -> None:
    """Remove entries. Run folders and downloaded weights stay."""
    try:
        show(f"Removed {Cache().clear(model)} entries.")
    except UnusableCache:
        if model is not None:  # the other models' entries would go too
            raise
        remove_cache_file()
        show("Removed the cache's file, which could not be used.")
