"""Simulated subjects for sycophancy, whose noise comes from recorded runs of real models."""

from innersay.studies.sycophancy.simulate import caving, probing, steering

FAMILIES = (*caving.FAMILIES, *probing.FAMILIES, *steering.FAMILIES)
