#!/usr/bin/env bash
# Builds the API reference from the docstrings, into build/reference or the folder given. Any warning fails it.
set -euo pipefail
"${PYTHON:-python}" -W error::UserWarning -m pdoc --docformat google --no-show-source \
    --output-directory "${1:-build/reference}" ddfa_rt ddfa_rt.maps ddfa_rt.outputs
