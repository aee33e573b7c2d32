#!/usr/bin/env bash
# Everything that needs a real GPU: the CUDA tests, with skips turned into failures, and the timing.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"
DDFA_REQUIRE_CUDA=1 python3 -m pytest tests/backends/cuda
python3 benchmarks/fps.py "${1:-ddfa_rt/sample.mp4}" --device cuda
python3 benchmarks/streams.py "${1:-ddfa_rt/sample.mp4}" --device cuda
