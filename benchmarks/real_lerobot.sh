#!/usr/bin/env bash
# Checks dtamer against LeRobot's own classes, on a mocked bus. It needs micromamba.
#   bash benchmarks/real_lerobot.sh FOLDER    # for the environment, which is kept
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=${1:?give a folder for the environment}

[ -x "$folder/bin/python" ] ||
    micromamba create -y -q -p "$folder" -c conda-forge python=3.12 pip "pytorch-cpu=2.9.1=cpu_generic*"
# Only what an arm imports: the rest of LeRobot's dependencies would bring a CUDA build of torch.
"$folder/bin/pip" install -q --no-deps lerobot==0.7.1
"$folder/bin/pip" install -q "$here/.." "draccus<0.12" einops huggingface-hub "opencv-python-headless<4.15" \
    pillow pyserial requests "rustypot<2" safetensors termcolor tqdm
"$folder/bin/python" "$here/real_lerobot.py"
