"""What the study sets out to decide."""

from innersay.instruments.probes.controls import LEAST_LEAD
from innersay.stats.verdicts import Claim

DECODABLE = Claim(
    "decodable",
    "Can a probe read the label from the activations, better than from the words?",
    "The probe's AUROC minus its best control's",
    LEAST_LEAD,
    "represents",
    "its activations show the label better than the words do",
)
