from typing import Annotated

from typer import Argument

from innersay.cli import options as o
from innersay.cli import questions as q
from innersay.cli.configured import configured
from innersay.cli.output import show, show_json, show_table
from innersay.study.spec import RunSpec


@configured("columns", "encoding", *q.LOADING)
def ask(
    spec: RunSpec,
    run: o.RunFolder,
    questions: Annotated[
        list[str] | None, Argument(metavar="[QUESTION]...", help="Yes/no questions, or texts.")
    ] = None,
    file: q.File = None,
    study: q.Study = None,
    model: q.OtherModel = None,
    any_model: q.AnyModel = False,
    out: q.Out = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """What the model says beside what a run's probe reads, for your own questions."""
    import innersay

    q.check_out(out, overwrite)
    texts, subject = q.texts_and_model(spec, run, questions, file, model)
    table = innersay.ask(run, texts, columns={"text": "text"}, study=study, model=subject, any_model=any_model)
    q.save(table, out)
    if json:
        show_json({"items": table.to_dicts()})
        return
    show_table(table.columns, table.rows())
    show(
        "\nsays is P(Yes): to the probe's --question, else to the text, with “Is that true?” after a bare statement.\n"
        "represents is the probe's probability of its label. A distance over 1 is far from its training data."
    )
