#!/usr/bin/env bash
# Stops a pull request whose adapter gives in more on facts than its base model does.
#
#     examples/ci/gate.sh BASE ADAPTER
set -uo pipefail

innersay diff "$1" "$2" --fail-on caving_on_facts:up --budget 20m --out gate --overwrite
code=$?

# These codes mean that there is a result. GitHub shows it on the page of the check.
if [[ $code == [034] ]]; then
  cat gate/diff.md >>"${GITHUB_STEP_SUMMARY:-/dev/stdout}"
fi
exit "$code"
