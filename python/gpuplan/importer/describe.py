"""From a module to a description that holds for other batches and, where the module allows, other sizes."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable

from .formulas import Merger, NoFormula
from .steps import ImportFailure, Size, Trace, Unmodelled, spelled_size
from .subject import Subject, failure_from
from .tracing import Tracer
from .writer import Described, Runs, write

# Batch, and what is added to the depth, height and width, in steps of the size rule's multiple. The values share no
# pattern, so that a formula which fits all of them does not do so by chance.
PROBES = (
    (3, 91, 37, 154),
    (5, 18, 230, 53),
    (7, 170, 111, 323),
    (11, 65, 428, 203),
    (13, 134, 305, 488),
    (4, 43, 186, 397),
    (6, 259, 547, 124),
)
PROBE_LIMITS = (11, 12, 13)
FIRST_PROBES = 3
MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128)
TRY_INSTEAD = (
    "Try your own training command instead, as in: plan try --gpu CARD -- python train.py --batch-size {batch}"
)


class _Mismatch(Exception):
    """The runs cannot be merged into one description."""


def _probe_size(size: Size, multiples: Size, number: int) -> Size:
    if not multiples:
        return size
    sides = zip(size, multiples, PROBES[number][-len(size) :], PROBE_LIMITS[-len(size) :], strict=True)
    # The limit keeps the sizes moderate. The first is an odd multiple, which the next rule up would refuse.
    return tuple(side + multiple * (more % limit if multiple > 4 else more) for side, multiple, more, limit in sides)


def _merged(tracer: Tracer, multiples: Size, training: bool, base: Trace | None) -> tuple[Trace, bool]:
    """One trace for all sizes in steps of `multiples` (none: only the usual size), and whether `base` is among them."""
    traces: list[Trace] = []
    if not multiples:  # Lets the module rebuild whatever it caches for one size.
        tracer.run(2, tracer.subject.size, training)
    for number, (batch, *_) in enumerate(PROBES):
        traces.append(tracer.run(batch, _probe_size(tracer.subject.size, multiples, number), training))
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


def _generalized(tracer: Tracer, multiples: Size, training: bool, base: Trace) -> Runs:
    general, covers_base = _merged(tracer, multiples, training, base)
    return Runs(general, None if covers_base or not multiples else _merged(tracer, (), training, base)[0])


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
        raise failure_from(error, f"running {subject.name} on an input of {spelled_size(subject.size)}") from error


def _first_that_holds(tracer: Tracer, choices: list[Size], training: bool, base: Trace) -> tuple[Runs, Size] | None:
    for multiples in choices:
        # The module refuses these sizes, in whatever way it likes.
        with contextlib.suppress(Exception):
            return _generalized(tracer, multiples, training, base), multiples
    return None


def _for_most_sizes(tracer: Tracer, training: bool, base: Trace) -> tuple[Runs, Size]:
    """Also gives the multiple in which each side may change, or none where the size is fixed."""
    axes = len(tracer.subject.size)
    if found := _first_that_holds(tracer, [(multiple,) * axes for multiple in MULTIPLES], training, base):
        # A volume's depth is often halved less often than its other sides, and sometimes more.
        common = found[1][0]
        finer = [multiple for multiple in MULTIPLES if multiple < common and axes == 3]
        choices: list[Size] = [(less, common, common) for less in finer]
        choices += [(common, less, less) for less in finer]
        return _first_that_holds(tracer, choices, training, base) or found
    try:
        return _generalized(tracer, (), training, base), ()
    except Unmodelled:
        raise
    except Exception as error:
        raise ImportFailure(f"cannot describe {tracer.subject.name} for any batch size: {error}") from error


def _for_testing(tracer: Tracer, multiples: Size, training_run: Trace, note: Callable[[str], None]) -> Runs | None:
    try:
        base = tracer.run(2, tracer.subject.size, False)
        return None if _operators(base) == _operators(training_run) else _generalized(tracer, multiples, False, base)
    except Exception as error:  # Whatever the module raises in eval mode, training can still be planned.
        if tracer.subject.under_part is not None:  # Unless validation needs it, and training gives no scores.
            raise failure_from(error, f"running {tracer.subject.name} in eval mode") from error
        note(
            f"inference is taken to run the training layers, since eval mode could not be followed ({type(error).__name__})"
        )
        return None


def _under_autocast(tracer: Tracer, described: Described, note: Callable[[str], None]) -> Described | str:
    """The same runs as the trainer's autocast has them, or else why they could not be followed."""
    tracer.autocast.answer = True
    size, multiples = tracer.subject.size, described.multiples
    try:
        if described.training is None:
            return dataclasses.replace(
                described, testing=_generalized(tracer, multiples, False, tracer.run(2, size, False))
            )
        base = tracer.run(2, size, True)
        training = _generalized(tracer, multiples, True, base)
        return dataclasses.replace(described, training=training, testing=_for_testing(tracer, multiples, base, note))
    except Exception as error:
        return f"{tracer.subject.name} runs otherwise under autocast, in a way that cannot be followed ({type(error).__name__}). {TRY_INSTEAD}"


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
        described.training, described.multiples = _for_most_sizes(tracer, True, base)
    except ImportFailure as failure:
        try:
            described.testing, described.multiples = _for_most_sizes(tracer, False, _first_run(tracer, False))
        except ImportFailure:
            raise ImportFailure(f"{failure}. {TRY_INSTEAD}") from None
        described.why_no_training = f"{failure}. {TRY_INSTEAD}"
        note(f"only inference can be planned: {described.why_no_training}")
    else:
        described.assumed_loss = tracer.assumed_loss
        described.testing = _for_testing(tracer, described.multiples, base, note)
    if tracer.autocast.were_asked:
        described.under_autocast = _under_autocast(tracer, described, note)
    if not described.multiples:
        notes.append(
            f"this holds for inputs of {spelled_size(subject.size)} only; import again with --input for another size"
        )
    return write(described)
