"""Hosted models, reached through the SDKs of their providers."""
