"""The probe's figures and its table of texts."""

from collections.abc import Iterator

from innersay.study.figures import Figure, Listing, controls_figure, layer_figure
from innersay.study.results import Analysis


def present(analysis: Analysis) -> Iterator[Figure | Listing]:
    """Yields the probe beside its controls, its AUROC by layer, and every text with its score.

    Args:
        analysis: What `analyze` gave.
    """
    yield controls_figure(analysis, "the label on texts")
    yield layer_figure("Where the label can be read", analysis.tables["by_layer"])
    # As a pattern, p_yes may be absent.
    shown = analysis.tables["texts"].select("text", "label", "probe", "^p_yes$", "test", "group")
    yield Listing("Texts", "probe is the probability of the label, from a fit that never saw the text's group.", shown)
