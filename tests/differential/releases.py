"""Holds the 2.x rows of planner/schedule/framework.cpp against the releases themselves, on the simulated card.

Usage: python tests/differential/releases.py [VERSION ...]
Each release is installed under ~/.cache/plan-dev/pytorch at first use, which takes from 1.5 to 5 GB.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / folder) for folder in ("python", "tests", "tests/trial")]

import nvidia  # noqa: E402
from comparison import CUDNN, Card  # noqa: E402
from jobs import Job  # noqa: E402

RELEASES = "2.4.1 2.5.1 2.6.0 2.7.1 2.8.0 2.9.1 2.10.0 2.11.0 2.12.1 2.13.0 2.14.1 2.15.0 2.16.0"
FOLDER = Path.home() / ".cache/plan-dev/pytorch"
HERE = Path(__file__).parent
AMP = {"precision": "amp-fp16"}


def operator(name, branches=1, **options):
    return Job(f"{HERE}/operator_cases.py:Branches", 32, (64, 64), {"name": name, "branches": branches}, options)


def wide(**options):
    return Job(f"{HERE}/user_networks.py:Wide", 2, (64, 64), options=options)


# Each is so small that one workspace of 1 MiB shows.
ROWS = {
    "cuBLAS and cuBLASLt workspace": operator("linear"),
    "upsampling under autocast": operator("nearest 2d", **AMP),
    "attention of three axes": operator("attention, three axes", **AMP),
    "fused attention": operator("attention, contiguous", **AMP),
    "fused attention with a mask": operator("attention with a mask", **AMP),
    "efficient attention": operator("attention"),
    "RMS norm": operator("rms_norm"),
    "softmax": operator("softmax", 3),
    "fused Adam": wide(**{"optimizer-step": "fused"}),
    "fused SGD": wide(optimizer="sgd-momentum", **{"optimizer-step": "fused"}),
    "foreach, and zero_grad": wide(),
    "checkpoints": Job(f"{HERE}/user_networks.py:Recomputing", 32, (64, 64), {"form": "usual"}),
    "a U-Net": Job(f"{HERE}/user_networks.py:unet", 8, (128, 128), options=AMP),
    "a 3-D U-Net": Job(f"{HERE}/user_networks.py:unet", 2, (32, 64, 64), {"axes": 3}, AMP),
}


def numbers(version):
    return tuple(map(int, version.split(".")[:2]))


def installed(version):
    """Builds for CUDA 12 share the tests' own NVIDIA libraries. Later ones bring theirs."""
    folder = FOLDER / version
    shares = numbers(version) <= (2, 10)
    if not (folder / "torch").exists():
        options = ["--quiet", "--no-compile", "--target", folder, *["--no-deps"] * shares]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, f"torch=={version}"], check=True)
    if shares and not (folder / "nvidia").exists():
        (folder / "nvidia").symlink_to(nvidia.__path__[0])
        (folder / "cusparselt").symlink_to(Path(nvidia.__path__[0], "cusparselt"))
    return folder


def open_card(version, gpu, **environment):
    folder = installed(version)
    cudnn = CUDNN if numbers(version) <= (2, 10) else folder / "nvidia/cudnn/lib"
    return Card(gpu, "pytorch-{}.{}".format(*numbers(version)), folder, cudnn, **environment)


def differences(version):
    """Gives what was compared, and by what share plan is above the release."""
    for gpu in ("a100-80gb", "h100-sxm", "5090"):
        if gpu == "5090" and numbers(version) < (2, 7):
            continue
        card = open_card(version, gpu)
        for name, job in ROWS.items():
            if gpu == "a100-80gb" or "workspace" in name or "attention" in name:
                yield f"{name} on the {gpu}", card.error(job)
        card.close()
    # The holes that a long run leaves show which of two equal blocks is taken, and which variable is read.
    job = Job(f"{HERE}/user_networks.py:unet", 5, (168, 200))
    for environment in ({}, {"PYTORCH_ALLOC_CONF": "expandable_segments:True"}):
        card = open_card(version, "a100-80gb", **environment)
        reserved = card.predict(job)["gpus"][0]["peak_reserved_bytes"] / card.simulate(job)["reserved"]
        yield f"reserved memory with {environment or 'no settings'}", reserved - 1
        card.close()


def tolerance(what):
    """In a whole network, the addresses that the driver gives out decide which blocks are too small to split."""
    return 0.01 if "U-Net" in what else 0.005


def main():
    failures = 0
    for version in sys.argv[1:] or RELEASES.split():
        compared = list(differences(version))
        wrong = [f"{what} is {error:+.1%}" for what, error in compared if abs(error) > tolerance(what)]
        print(f"{version}: {len(compared) - len(wrong)} of {len(compared)} agree", *wrong, sep="\n  ", flush=True)
        failures += len(wrong)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
