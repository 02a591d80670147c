#!/usr/bin/env bash
# Everything that needs a GPU, in one go. Usage: benchmarks/on_gpu.sh [FOLDER_OF_ANGIOGRAMS]
# Runs in the active environment, which needs a CUDA build of torch and `pip install ".[test]"`.
set -uo pipefail
data=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
python -c "import sys, torch; torch.cuda.is_available() or sys.exit('this torch sees no GPU')" || exit 2

results=gpu_results/$(date -u +%Y-%m-%dT%H-%M-%SZ)
mkdir -p "$results"
status=0
# A failure does not end the script: time on a GPU is short, and each part tells something else.
record() { "${@:2}" 2>&1 | tee "$results/$1.txt" || status=1; }

record machine nvidia-smi
record tests python -m pytest -q -m cuda
record speed python benchmarks/speed.py
if [ -z "$data" ]; then
    record samples python -m monai.bundle run samples --config_file bundles/darl_angiography/configs/samples.json \
        --bundle_root bundles/darl_angiography --output_dir "$results/samples" --count 32
    data=$results/samples/images
fi
record training python -m vessel_monai.cli train angio "$data" --output "$results/bundle" --from-scratch --minutes 2
record steps cat "$results/bundle/models/training.json"
echo "The results are in $results"
exit $status
