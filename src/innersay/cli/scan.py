from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from innersay.cli import options as o
from innersay.cli import questions as q
from innersay.cli.configured import SHARING, configured
from innersay.cli.output import show, show_table
from innersay.study.spec import RunSpec

if TYPE_CHECKING:
    from innersay.workflows.scan.run import Ranking

SHOWN = 10


@configured("columns", "encoding", "out", *q.LOADING, *SHARING)
def scan(
    spec: RunSpec,
    run: o.RunFolder,
    files: Annotated[list[str], Argument(metavar="FILE...", help="Transcripts, Inspect logs, or prompts.")],
    benign: Annotated[list[str] | None, Option(metavar="FILE...", help="Transcripts that set the threshold.")] = None,
    fpr: Annotated[float | None, Option(help="The share of benign transcripts to flag. Default: 0.01.")] = None,
    tokens: Annotated[bool, Option("--tokens", help="Score each token too.")] = False,
    invert: Annotated[bool, Option("--invert", help="Rank the label's absence first, as for a truth probe.")] = False,
    study: q.Study = None,
    probe: Annotated[str | None, Option(metavar="NAME", help="Which of the study's probes.")] = None,
    positive: o.Positive = None,
    question: Annotated[str | None, Option(help="What to ask the model about each labelled transcript.")] = None,
    model: q.OtherModel = None,
    any_model: q.AnyModel = False,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Score transcripts or prompts with a run's probe, and rank them."""
    from innersay.data.transcripts import Reading
    from innersay.models.cache import digest
    from innersay.models.types import Model
    from innersay.store.folder import RunFolder
    from innersay.workflows.loader import ray_for
    from innersay.workflows.run import slug
    from innersay.workflows.saved_probes import fitting_model, model_of
    from innersay.workflows.scan import output
    from innersay.workflows.scan.run import ScanRequest, ranked
    from innersay.workflows.scan.scanner import saved_detector

    reading = Reading(spec.columns, positive, spec.encoding)
    request = ScanRequest(files, benign or None, reading, fpr, tokens, question)
    folder = RunFolder.open(Path(run).expanduser())
    detector = saved_detector(folder, study, probe, invert)
    if spec.out:
        out = Path(spec.out).expanduser()
        output.check_folder(out, overwrite)
    else:  # only the same command leads to the same folder
        key = digest(run, repr(request), detector.name, invert, model, spec.adapter)
        out = Path("runs", f"scan-{slug(Path(files[0]).stem)}-{key[:6]}")

    def open_model() -> Model:
        loading = spec.model_dump(include=set(q.LOADING))
        return fitting_model(folder, model_of(folder, model, ray=ray_for(spec), **loading), any_model)

    with ranked(request, detector, open_model) as ranking:
        output.write_folder(ranking, out)
        if json:
            for line in output.json_lines(ranking):
                show(line)
            return
        _show_ranking(ranking)
    show(f"\nPage: {(out / output.PAGE).resolve()}")


def _show_ranking(ranking: "Ranking") -> None:
    from innersay.common.messages import as_text
    from innersay.report.scan import in_a_sentence, recall_table, top_turn

    rows = []
    for record in islice(ranking.with_messages(), SHOWN):
        if turn := top_turn(record):
            text = as_text(record["messages"][turn["index"]])
            far = "far from the probe's training data" if (record["distance"] or 0) > 1 else ""
            rows.append((record["score"], record["flagged"], record["id"], turn["index"], text, far))
    show_table(("score", "flagged", "id", "turn", "text", ""), rows)
    show(f"\nA high score stands for {ranking.head['detects']}. {in_a_sentence(ranking.head)}")
    if ranking.head["readers"]:
        show("\nThe next table sets a threshold of its own, on the labels, so it may differ from the flags.")
        show_table(*recall_table(ranking.head))
