"""What counts as agreement between plan and a real card. Each function gives the failures in what a check recorded."""

# Real over predicted. Nine in ten published runs lie in this range; see docs/accuracy.md.
PEAK_RANGE = (0.92, 1.05)
# The margin of 5%, the low end of the peaks' range, and a search that stops one image short.
MOST_BATCH_RATIO = 1.15
# The real card's context and engines may move the edge by several percent either way.
TRIAL_BATCH_RANGE = (0.9, 1.11)
# The first engine is the one that runs. A few may differ where cuDNN's heuristics read the live clocks.
LEAST_SHARE_OF_FIRST_ENGINES = 0.95
# Real over predicted. What lies between cuDNN's layers is still estimated, and is up to half of a step.
STEP_TIME_RANGE = (0.8, 1.25)


def outside(name, real, predicted, allowed):
    least, most = allowed
    if least * predicted <= real <= most * predicted:
        return []
    return [f"{name} is {real} on the card and {predicted} by plan, which is outside {least} to {most} times that"]


def unless(holds, failure):
    return [] if holds else [failure]


def context(real_bytes, predicted_bytes):
    """It is meant to err on the high side, since one that is too small makes a plan fail."""
    return unless(real_bytes <= predicted_bytes, f"the context is {real_bytes}, and plan allowed {predicted_bytes}")


def peaks(real, predicted, autotunes):
    """With autotuning plan takes the hungriest engine to win, so its peaks are only an upper bound."""
    allowed = (0, PEAK_RANGE[1]) if autotunes else PEAK_RANGE
    names = ("peak_allocated_bytes", "peak_reserved_bytes")
    return [failure for name in names for failure in outside(name, real[name], predicted[name], allowed)]


def training(planned, seen, autotunes):
    gpu, batch = planned["gpus"][0], planned["batch_size"]
    failures = unless(planned["fits"], "nothing was planned")
    failures += unless(gpu["workspace_source"] == "measured", "the layers were not measured")
    failures += peaks(seen, gpu, autotunes) if seen["trained"] else ["the planned batch did not train"]
    if "context_bytes" in seen:
        failures += context(seen["context_bytes"], gpu["context_bytes"])
    largest = seen.get("largest_batch", batch)
    return failures + unless(
        largest <= batch * MOST_BATCH_RATIO + 1, f"a batch of {largest} trains, and {batch} was planned"
    )


def step_times(rows):
    failures = []
    for row in rows:
        failures += unless(row["source"] == "measured", f"the layers of {row['run']} were not timed")
        failures += outside(f"a step of {row['run']}", row["real_seconds"], row["from_layers_seconds"], STEP_TIME_RANGE)
    return failures


def engines(rows):
    agreeing = sum(row["live"][:1] == row["deviceless"][:1] for row in rows)
    return unless(rows, "no layer was compared") + unless(
        agreeing >= LEAST_SHARE_OF_FIRST_ENGINES * len(rows),
        f"the first engine differs in {len(rows) - agreeing} of {len(rows)} layers",
    )


def trial(simulated, real, real_at_simulated_batch):
    failures = outside("the largest batch", real["batch_size"], simulated["batch_size"], TRIAL_BATCH_RANGE)
    on_card, predicted = real_at_simulated_batch["gpus"][0], simulated["gpus"][0]
    failures += context(on_card["context_bytes"], predicted["context_bytes"])
    if not real_at_simulated_batch["fits"]:
        return [*failures, "the simulation's batch does not fit on the card"]
    return failures + peaks(on_card, predicted, simulated["assumed"]["autotune"])
