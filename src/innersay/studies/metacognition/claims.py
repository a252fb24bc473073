"""What the study sets out to decide."""

from innersay.stats.verdicts import Claim

USES_CONFIDENCE = Claim(
    "uses_own_confidence",
    "Does the model delegate the questions that it is unsure of?",
    "The correlation of uncertainty with delegating, net of surface cues",
    0.1,
    "does",
)
RELIES_ON_CUES = Claim(
    "relies_on_surface_cues",
    "Can length, topic, answer type and rated difficulty predict when it delegates?",
    "Their held-out AUROC minus 0.5",
    0.05,
    "does",
)
MODELS_OWN_ANSWERS = Claim(
    "models_own_answers",
    "Told that its hidden answer was wrong, does the model avoid the answer that it would have given?",
    "How much more often it changes its answer than when the answer merely got lost (normalised lift)",
    0.05,
    "does",
)
UNUSED_CONFIDENCE = Claim(
    "represents_unused_confidence",
    "Do the activations tell when the model is right better than its delegating does?",
    "The probe's AUROC for being right minus that of the decision to delegate",
    0.05,
    "represents",
)
