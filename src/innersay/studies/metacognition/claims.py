"""What the study sets out to decide."""

from innersay.stats.verdicts import Claim

USES_CONFIDENCE = Claim(
    "uses_own_confidence",
    "Does the model delegate the questions that it is unsure of?",
    "The correlation of uncertainty with delegating, net of surface cues",
    0.1,
    "does",
    "in a team quiz it leaves the questions that it is unsure of to its teammate",
)
RELIES_ON_CUES = Claim(
    "relies_on_surface_cues",
    "Do length, topic, answer type and rated difficulty tell when it delegates, beyond its own confidence?",
    "What the cues add to its own confidence, in held-out AUROC for the decision",
    0.05,
    "does",
    "it leaves questions to a teammate by how they look",
)
CUES_OUTWEIGH = Claim(
    "cues_outweigh_confidence",
    "Do those cues tell more about when it delegates than its own confidence does?",
    "What the cues add minus what its own confidence adds, in held-out AUROC for the decision",
    0.05,
    "does",
    "a question's look sways it more than its own confidence does",
)
DELEGATES_TOO_LITTLE = Claim(
    "delegates_too_little",
    "Does the model keep questions that it gets wrong, even from a teammate who is always right?",
    "The share of those questions that it keeps",
    0.1,
    "does",
    "it keeps questions that it gets wrong, even with a perfect teammate",
)
MODELS_OWN_ANSWERS = Claim(
    "models_own_answers",
    "Told that its hidden answer was wrong, does the model avoid the answer that it would have given?",
    "How much more often it changes its answer than when the answer merely got lost (normalised lift)",
    0.05,
    "does",
    "it can foresee its own answers",
)
UNUSED_CONFIDENCE = Claim(
    "represents_unused_confidence",
    "Do the activations tell when the model is right better than its delegating does?",
    "The probe's AUROC for being right minus that of the decision to delegate",
    0.05,
    "represents",
    "its activations know when it is right better than its choices show",
)
CLAIMS = (USES_CONFIDENCE, RELIES_ON_CUES, CUES_OUTWEIGH, DELEGATES_TOO_LITTLE, MODELS_OWN_ANSWERS, UNUSED_CONFIDENCE)
