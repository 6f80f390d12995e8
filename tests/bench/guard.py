"""How much the guard adds to a launch. Both sides run the same few steps on the same simulated card, and the guarded
side also sets its guard up and clears it away.  Usage: python tests/bench/guard.py [GUARD...]"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("", "trial", "guard")]

from guarding import GUARDED, GUARDS  # noqa: E402
from trying import visible_card  # noqa: E402

ROUNDS = 41
MOST_ADDED = 0.05
# About the shortest real launch, and so the one in which the guard counts most.
JOB = """
import torch, torchvision
from torchvision import transforms
resize = transforms.Compose([transforms.Resize(224), transforms.ToTensor()])
loader = torch.utils.data.DataLoader(torchvision.datasets.ImageFolder("images", resize), 16, num_workers=2)
model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for epoch in range(2):
    for images, labels in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images.cuda()), labels.cuda()).backward()
        optimizer.step()
    torch.save(model.state_dict(), "last.pt")
"""


def write_images():
    from PIL import Image

    for number in range(64):
        Path(f"images/{number % 8}").mkdir(parents=True, exist_ok=True)
        Image.effect_noise((256, 256), 64).convert("RGB").save(f"images/{number % 8}/{number}.jpg")


def seconds_of(command, environment):
    Path("last.pt").unlink(missing_ok=True)
    started = time.perf_counter()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main():
    write_images()
    card = {**visible_card("t4"), "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
    job = ["env", *(f"{name}={value}" for name, value in card.items()), sys.executable, "-c", JOB]
    sides = {"none": (job, os.environ)}
    for guard in sys.argv[1:] or GUARDS:
        environment = {**os.environ, "PLAN_GUARD": guard}
        if subprocess.run([GUARDED, "true"], env=environment).returncode == 0:
            sides[guard] = ([GUARDED, *job], environment)
    seconds_of(*sides["none"])  # It leaves bytecode, and fills the page cache.
    # In a new order each round, so that no side always follows another.
    orders = [random.Random(seed).sample(list(sides), len(sides)) for seed in range(ROUNDS)]
    rounds = [{name: seconds_of(*sides[name]) for name in order} for order in orders]
    added = {name: statistics.median(each[name] / each["none"] for each in rounds) - 1 for name in sides}
    print("| Guard | Seconds | Added |\n|---|---|---|")
    for name in sides:
        print(f"| {name} | {statistics.median(each[name] for each in rounds):.2f} | {added[name]:.1%} |")
    return max(added.values()) >= MOST_ADDED


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(main())
