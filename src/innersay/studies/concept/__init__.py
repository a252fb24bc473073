"""`innersay probe`: a validated probe for any labelled concept. As a study, it gets a run folder."""
