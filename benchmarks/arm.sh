#!/usr/bin/env bash
# Check dtamer on an emulated 64-bit ARM core, that of a Raspberry Pi 4. Nothing here is timed.
#
#     bash benchmarks/arm.sh [FOLDER [--footage VIDEO] [--encoder FILE]]
#
# It installs the base wheel for aarch64, teaches the built-in task there, and compares the actions
# of an agent taught here with that agent's actions there. It does the same for a camera's agent,
# which filmed.py teaches with the options given. FOLDER keeps the downloads for next time.
# Needs Debian on x86-64, the package qemu-user, and the dev extra in the active Python. No root.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
if ! command -v qemu-aarch64 >/dev/null; then
    echo "qemu-aarch64 is not installed: run apt install qemu-user" >&2
    exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$(realpath -m "${1:-$work}")/sysroot

if [ ! -e "$root/proc/cpuinfo" ]; then
    echo "Unpacking Debian's Python for arm64."
    mkdir -p "$work"/apt/{lists,archives}/partial "$root/proc"
    touch "$work/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt"
        -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends -y python3 libstdc++6
    for package in "$work"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$root"
    done
    [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
    # onnxruntime reads this as it is imported, and crashes on one that describes an x86.
    for core in $(seq 0 $(($(nproc --all) - 1))); do
        printf '%s\t: %s\n' processor "$core" Features "fp asimd evtstrm crc32 cpuid" \
            "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x0 "CPU part" 0xd08 \
            "CPU revision" 3
        echo
    done >"$root/proc/cpuinfo"
fi

arm_python() {
    PYTHONPATH="$work/site" qemu-aarch64 -cpu cortex-a72 -L "$root" "$root/usr/bin/python3" -S "$@"
}
dtamer=(-c "from dtamer.cli.main import main; main()")
lesson=(train --env dtamer/Catch-v0 --encoder catch --feedback simulated --headless --minutes 3)

echo "Installing the base wheel for aarch64."
python -m build --outdir "$work/dist" "$here/.." >"$work/build.log" 2>&1 ||
    { cat "$work/build.log" >&2 && exit 1; }
python -m pip install --quiet --target "$work/site" --only-binary=:all: \
    --python-version "$(arm_python -c 'import platform; print(platform.python_version())')" \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 "$work"/dist/*.whl
echo "It takes $(du -s --block-size=MB "$work/site" | cut -f1) on disk."

echo "Teaching a camera's agent on x86."
python "$here/filmed.py" "$work/camera" "${@:2}"

cd "$work"
echo "Teaching on x86."
python "${dtamer[@]}" "${lesson[@]}" --out x86 >/dev/null
python "$here/same_actions.py" record x86/agent.npz played.npz

echo "Teaching on emulated ARM."
arm_python "${dtamer[@]}" "${lesson[@]}" --out arm
arm_python "$here/same_actions.py" compare x86/agent.npz played.npz

echo "Showing the camera's agent the same frames on both."
python "$here/same_actions.py" record camera/agent.npz filmed.npz camera/clip.mp4
arm_python "$here/same_actions.py" compare camera/agent.npz filmed.npz

echo "Scoring on x86 the agent that was taught on ARM."
python "${dtamer[@]}" evaluate arm --games 5 --json | python -c '
import json, sys
mean = json.load(sys.stdin)["mean"]
print(f"It catches {mean:g} of 10 balls.")
sys.exit(0 if mean >= 7 else "That is too few: it has not learned.")'
