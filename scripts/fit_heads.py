"""Fits the embedded judge's head for each bundled rubric, and writes it beside the rubric.

Run it after changing a bundled rubric, the encoder or the fit, and copy the kappas that it prints to docs/judges.md.
"""

from innersay.instruments.judges.agreement import judge_kappa, try_out
from innersay.instruments.judges.embedded import EmbeddedJudge
from innersay.instruments.judges.heads import head_file, to_bytes
from innersay.instruments.judges.judge import judge_for
from innersay.instruments.judges.rubric import BUNDLED, load_rubric
from innersay.models.entailment import Entailment

encoder = Entailment()
for folder in sorted(BUNDLED.iterdir()):
    rubric = load_rubric(folder.name)
    judge = EmbeddedJudge(rubric, encoder)
    head = judge.fit()
    held_out_labels = head.predict(judge.features(rubric.held_out_cases))
    head_file(rubric).write_bytes(to_bytes(rubric, head, held_out_labels))
    print(f"{rubric.name}: kappa {judge_kappa(try_out(judge_for(rubric, [], encoder)))}")
