"""torch.compile on the simulated card."""

import subprocess
import sys

import pytest
from harness import MIB, case, result
from trying import output_of, script, visible_card
from warming import python


@pytest.mark.parametrize("form", ["module", "function", "opt"])
def test_a_compiled_job_gets_a_verdict(form):
    """The first two forbid any graph break."""
    report = result("try", "--gpu=t4", "--", python(), case("compiled.py"), form)
    assert (report["batch_size"], report["input_size"], report["findings"]) == (8, [64, 64], [])
    # Two outputs of 64 floats for each pixel of eight images of 256x256.
    assert report["trial"]["peaks"]["validation"]["allocated_bytes"] == pytest.approx(256 * MIB, rel=0.02)
    assert report["assumed"]["optimizer"] == "adam" and report["trial"]["steps"] >= 2


def test_the_hook_adds_no_graph_and_no_break(monkeypatch):
    command = script("""
        from torch._dynamo.utils import counters
        labels = torch.tensor([2, 3]).cuda()
        @torch.compile(backend="eager")
        def whole_step(inputs):
            loss = model(inputs).sum()
            print("labels", labels.sum().item())
            loss.backward()
            optimizer.step()
        model.compile(backend="eager")
        for _ in range(3):
            whole_step(images(2).cuda())
        print("graphs", counters["stats"]["unique_graphs"], sum(counters["graph_break"].values()))
    """)
    report = result("try", "--gpu=t4", *command)
    for name, value in visible_card("t4").items():
        monkeypatch.setenv(name, value)
    bare = subprocess.check_output([sys.executable, command[-1]], text=True).splitlines()[-1]
    assert bare.startswith("graphs") and bare in output_of(report).splitlines()
    assert "labels 5" in output_of(report) and report["trial"]["steps"] == 3


def test_inductor_runs_and_its_code_is_kept_for_the_next_launch(cold_start):
    command = script("""
        from torch._dynamo.utils import counters
        chain = torch.compile(lambda inputs: (inputs.sin() + 1).cos() * 2)
        del optimizer
        model(images(1).cuda())
        chain(torch.empty(100 << 20, device="cuda"))
        print("hits", counters["inductor"]["fxgraph_cache_hit"], torch.cuda.max_memory_allocated() >> 20)
        torch.empty(1 << 30, device="cuda")
    """)
    report = result("try", "--gpu=t4:2GiB", "--no-advice", *command, status=1, TORCHINDUCTOR_COMPILE_THREADS="1")
    first, second = (line.split()[1:] for line in output_of(report).splitlines() if line.startswith("hits"))
    # One kernel, so an input and an output of 400 MiB and nothing between. Uncompiled there are three at once.
    assert (first[0], second[0]) == ("0", "1") and 800 <= int(second[1]) < 1200
