"""Rubrics, the judges that apply them, and the check on whether a judge can be trusted."""
