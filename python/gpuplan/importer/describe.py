"""From a module to a description that holds for other batches and, where the module allows, other sizes."""

from __future__ import annotations

from collections.abc import Callable

from .formulas import Merger, NoFormula
from .sources import Subject, failure_from
from .steps import ImportFailure, Trace, Unmodelled
from .tracing import Tracer
from .writer import write

# Batch, and what is added to the height and the width, in steps of the size rule's multiple. The values share no
# pattern, so that a formula which fits all of them does not do so by chance.
PROBES = ((3, 37, 154), (5, 230, 53), (7, 111, 323), (11, 428, 203), (13, 305, 488), (4, 186, 397), (6, 547, 124))
FIRST_PROBES = 3
MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128)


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


def _generalized(tracer: Tracer, multiple: int, training: bool, base: Trace) -> tuple[Trace, Trace | None]:
    general, covers_base = _merged(tracer, multiple, training, base)
    return general, None if covers_base or multiple == 0 else _merged(tracer, 0, training, base)[0]


def _operators(trace: Trace) -> list[str]:
    return [step.op for step in trace.network.steps]


def _for_testing(
    tracer: Tracer, multiple: int, training_run: Trace, note: Callable[[str], None]
) -> tuple[Trace, Trace | None] | None:
    try:
        base = tracer.run(2, tracer.subject.size, False)
        return None if _operators(base) == _operators(training_run) else _generalized(tracer, multiple, False, base)
    except Exception as error:  # Whatever the module raises in eval mode, training can still be planned.
        note(
            f"inference is taken to run the training layers, since eval mode could not be followed ({type(error).__name__})"
        )
        return None


def _size_rule(size: tuple[int, int], multiple: int) -> str:
    if multiple == 0:
        return "{fixed: true}"
    return f"{{multiple: {multiple}, offsets: {sorted({side % multiple for side in size})}}}"


def describe(subject: Subject, warn: Callable[[str], None]) -> str:
    notes: list[str] = []

    def note(text: str) -> None:
        if text not in notes:
            notes.append(text)
            warn(text)

    tracer = Tracer(subject, note)
    shown_size = "x".join(map(str, subject.size))
    try:
        base = tracer.run(2, subject.size, True)
    except ImportFailure:
        raise
    except Exception as error:
        raise failure_from(error, f"running {subject.name} on an input of {shown_size}") from error
    for multiple in (*MULTIPLES, 0):
        try:
            training = _generalized(tracer, multiple, True, base)
            break
        except Exception as error:  # The module refuses these sizes, in whatever way it likes.
            if multiple == 0 and isinstance(error, Unmodelled):
                raise
            if multiple == 0:
                raise ImportFailure(f"cannot describe {subject.name} for any batch size: {error}") from error
    if multiple == 0:
        notes.append(f"this holds for inputs of {shown_size} only; import again with --input for another size")
    testing = _for_testing(tracer, multiple, base, note)
    return write(
        subject.name, notes, subject.size, _size_rule(subject.size, multiple), tracer.weights, training, testing
    )
