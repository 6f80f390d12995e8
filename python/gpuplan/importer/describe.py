"""From a module to a description that holds for other batches and, where the module allows, other sizes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from .formulas import Merger, NoFormula
from .steps import ImportFailure, Trace, Unmodelled
from .subject import Subject, failure_from
from .tracing import Tracer
from .writer import Described, Runs, write

# Batch, and what is added to the height and the width, in steps of the size rule's multiple. The values share no
# pattern, so that a formula which fits all of them does not do so by chance.
PROBES = ((3, 37, 154), (5, 230, 53), (7, 111, 323), (11, 428, 203), (13, 305, 488), (4, 186, 397), (6, 547, 124))
FIRST_PROBES = 3
MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128)
TRY_INSTEAD = (
    "Try your own training command instead, as in: plan try --gpu CARD -- python train.py --batch-size {batch}"
)


class _Mismatch(Exception):
    """The runs cannot be merged into one description."""


def _probe_size(size: tuple[int, int], multiple: int, number: int) -> tuple[int, int]:
    if multiple == 0:
        return size
    _, taller, wider = PROBES[number]
    if multiple > 4:  # Keeps the sizes moderate. The first is an odd multiple, which the next rule up would refuse.
        taller, wider = taller % 12, wider % 13
    return size[0] + taller * multiple, size[1] + wider * multiple


def _merged(tracer: Tracer, multiple: int, training: bool, base: Trace | None) -> tuple[Trace, bool]:
    """One trace for all sizes in steps of `multiple` (0: only the usual size), and whether `base` is among them."""
    traces: list[Trace] = []
    if multiple == 0:  # Lets the module rebuild whatever it caches for one size.
        tracer.run(2, tracer.subject.size, training)
    for number, (batch, _, _) in enumerate(PROBES):
        traces.append(tracer.run(batch, _probe_size(tracer.subject.size, multiple, number), training))
        if traces[-1].structure() != traces[0].structure():
            raise _Mismatch("it runs different operators at different batch sizes")
        if len(traces) in (FIRST_PROBES, len(PROBES)):
            covers_base = base is not None and base.structure() == traces[0].structure()
            merger = Merger([base, *traces] if base is not None and covers_base else traces)
            try:
                merged = merger.merge()
            except NoFormula as error:
                raise _Mismatch(f"no formula in the batch gives {error}") from error
            if not merger.guessed:
                break
    return merged, covers_base


def _generalized(tracer: Tracer, multiple: int, training: bool, base: Trace) -> Runs:
    general, covers_base = _merged(tracer, multiple, training, base)
    return Runs(general, None if covers_base or multiple == 0 else _merged(tracer, 0, training, base)[0])


def _operators(trace: Trace) -> list[str]:
    return [step.op for step in trace.network.steps]


def _has_own_step(module: object) -> bool:
    """Lightning's base class has the method too, and only warns in it."""
    owner = getattr(getattr(type(module), "training_step", None), "__module__", "lightning.")
    return not owner.startswith(("lightning.", "pytorch_lightning."))


def _first_run(tracer: Tracer, training: bool) -> Trace:
    subject = tracer.subject
    if training and subject.loss is None and _has_own_step(subject.module):
        raise ImportFailure(f"{subject.name} has a training_step of its own, and an import follows only forward")
    if training and type(subject.module).__module__.startswith("torchvision.models.detection."):
        raise ImportFailure(f"{subject.name} is a detector, whose own losses have sizes that follow from the data")
    try:
        return tracer.run(2, subject.size, training)
    except ImportFailure:
        raise
    except Exception as error:
        raise failure_from(
            error, f"running {subject.name} on an input of {subject.size[0]}x{subject.size[1]}"
        ) from error


def _for_most_sizes(tracer: Tracer, training: bool, base: Trace) -> tuple[Runs, int]:
    """Also gives the multiple in which the sizes may change, which is 0 where they may not."""
    for multiple in MULTIPLES:
        # The module refuses these sizes, in whatever way it likes.
        with contextlib.suppress(Exception):
            return _generalized(tracer, multiple, training, base), multiple
    try:
        return _generalized(tracer, 0, training, base), 0
    except Unmodelled:
        raise
    except Exception as error:
        raise ImportFailure(f"cannot describe {tracer.subject.name} for any batch size: {error}") from error


def _for_testing(tracer: Tracer, multiple: int, training_run: Trace, note: Callable[[str], None]) -> Runs | None:
    try:
        base = tracer.run(2, tracer.subject.size, False)
        return None if _operators(base) == _operators(training_run) else _generalized(tracer, multiple, False, base)
    except Exception as error:  # Whatever the module raises in eval mode, training can still be planned.
        if tracer.subject.under_part is not None:  # Unless validation needs it, and training gives no scores.
            raise failure_from(error, f"running {tracer.subject.name} in eval mode") from error
        note(
            f"inference is taken to run the training layers, since eval mode could not be followed ({type(error).__name__})"
        )
        return None


def describe(subject: Subject, warn: Callable[[str], None]) -> str:
    notes: list[str] = []

    def note(text: str) -> None:
        if text not in notes:
            notes.append(text)
            warn(text)

    tracer = Tracer(subject, note)
    described = Described(
        subject.name, subject.size, notes, tracer.weights, subject.under_part, subject.fixed_parameters
    )
    try:
        base = _first_run(tracer, True)
        described.training, described.multiple = _for_most_sizes(tracer, True, base)
    except ImportFailure as failure:
        try:
            described.testing, described.multiple = _for_most_sizes(tracer, False, _first_run(tracer, False))
        except ImportFailure:
            raise ImportFailure(f"{failure}. {TRY_INSTEAD}") from None
        described.why_no_training = f"{failure}. {TRY_INSTEAD}"
        note(f"only inference can be planned: {described.why_no_training}")
    else:
        described.assumed_loss = tracer.assumed_loss
        described.testing = _for_testing(tracer, described.multiple, base, note)
    if described.multiple == 0:
        notes.append(
            f"this holds for inputs of {subject.size[0]}x{subject.size[1]} only; import again with --input for another size"
        )
    return write(described)
