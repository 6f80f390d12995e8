"""The simulated card against a real one, and in the place of a visible one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BINARY, GIB, MIB, codes, message, result, run
from trying import JOBS, SMALL_CARD, job, output_of, script, visible_card

# A Tesla T4, by Himanshu Janbandhu: github.com/highwaterlabs/torch-preflight (MIT).
T4_ALLOCATED_BYTES = {16: 1_119_203_840, 32: 1_839_903_232}


@pytest.mark.parametrize("batch", T4_ALLOCATED_BYTES)
def test_a_published_run_is_met_within_2_percent(batch):
    report = result("try", "--gpu=t4", *job("steady_step.py", batch))
    assert report["gpus"][0]["peak_allocated_bytes"] == pytest.approx(T4_ALLOCATED_BYTES[batch], rel=0.02)


def test_the_hook_changes_nothing_in_pytorchs_own_count(monkeypatch):
    gpu = result("try", "--gpu=t4", *job("steady_step.py", 4))["gpus"][0]
    for name, value in visible_card("t4").items():
        monkeypatch.setenv(name, value)
    bare = subprocess.check_output([sys.executable, JOBS / "steady_step.py", "4"], text=True)
    assert [gpu["peak_allocated_bytes"], gpu["peak_reserved_bytes"]] == list(map(int, bare.split()))


def test_a_visible_card_gives_the_same_answer_and_is_not_called_measured_if_it_is_not_real():
    command = [*script("train()"), "{batch}"]
    report = result("try", "--output=plan.json", *command, **visible_card("t4:1GiB"))
    # It has 808 MiB free, of which 5% is held back, and an image takes 16.25 MiB.
    assert (report["trial"]["card"], report["gpus"][0]["budget_bytes"]) == ("visible", 808 * MIB)
    assert 47 / 1.05 <= report["batch_size"] == json.loads(Path("plan.json").read_text())["batch_size"] <= 47
    assert report["gpus"][0]["workspace_source"] == "queried" and "measured" not in json.dumps(report)


def test_on_a_visible_card_the_context_is_what_the_process_finds_gone(cold_start):
    card = visible_card("t4:2GiB")
    fuller = visible_card("t4:1GiB")["PLAN_SIMULATED_CARDS"]
    dashes, *command = script("print('preloaded:', os.environ['LD_PRELOAD']); train()")
    report = result("try", dashes, "env", f"PLAN_SIMULATED_CARDS={fuller}", *command, **card)
    assert report["gpus"][0]["context_bytes"] == GIB
    assert "file_guard.so" in output_of(report) and "simulated_card.so" not in output_of(report)


def test_a_visible_card_that_was_not_given_is_left_alone():
    command = script(
        "import os, torch\nos.environ['CUDA_VISIBLE_DEVICES'] = '0'\ntorch.nn.ReLU()(torch.ones(1).cuda())", prelude=""
    )
    assert "uses GPU 0" in run("try", "--device=1", *command, status=2, **visible_card("2xt4")).stderr


def test_a_trial_for_wsl_does_not_count_on_the_cache_being_emptied():
    # The second block fits only once the first has gone back to the card.
    command = script("""
        for mib in (400, 500):
            torch.empty(mib << 20, dtype=torch.uint8, device="cuda")
        train()
    """)
    assert result("try", *SMALL_CARD, *command)["fits"]
    report = result("try", *SMALL_CARD, "--wsl", *command, status=1)
    assert "only by recovering from a full card" in message(report, "out-of-memory")


def test_the_assertion_of_a_full_mig_slice_is_a_lack_of_memory():
    command = script("""
        step(images(2))
        raise RuntimeError('NVML_SUCCESS == r INTERNAL ASSERT FAILED at "../c10/cuda/CUDACachingAllocator.cpp":830')
    """)
    report = result("try", "--gpu=a100-1g.5gb", "--margin=0", *command, status=1)
    assert {"out-of-memory", "mig"} <= codes(report)


def test_a_cudnn_that_cannot_answer_for_the_card_is_replaced(cold_start):
    """9.19 has dropped the V100. It is put where PyTorch's own would be found."""
    newer = Path.home() / ".cache/plan-dev/cudnn-9.19/nvidia/cudnn/lib"
    command = script("print('cuDNN', torch.backends.cudnn.version()); train()")
    report = result("try", "--gpu=v100-16gb", *command, LD_LIBRARY_PATH=str(newer))
    assert (report["gpus"][0]["cudnn_version"], report["trial"]["launches"]) == ("9.10.2", 2)
    assert any("own cuDNN 9.19.0 cannot be asked" in finding["message"] for finding in report["findings"])


def test_the_preloaded_libraries_keep_their_cxx_runtime_to_themselves():
    for library in ("simulated_card.so", "file_guard.so"):
        symbols = subprocess.check_output(["nm", "-D", BINARY.parent / library], text=True)
        assert " dlopen" in symbols and " _Z" not in symbols.replace(" _ZGTt", "")


def test_nvml_and_nvidia_smi_answer_for_the_simulated_card(cold_start):
    body = """
        import ctypes, subprocess, torch
        ask = lambda *flags: print(subprocess.check_output(["nvidia-smi", *flags], text=True), end="")
        query = ("--query-gpu=index,name,memory.total,memory.used", "--format=csv,noheader,nounits")
        ask(*query)
        held = torch.nn.ReLU()(torch.empty(25 << 20, device="cuda:1"))
        ask(*query, "-i", "1")
        nvml, handle, memory = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), (ctypes.c_ulonglong * 3)()
        uuid = f"GPU-{torch.cuda.get_device_properties(1).uuid}".encode()
        assert nvml.nvmlDeviceGetHandleByUUID(uuid, ctypes.byref(handle)) == 0
        assert nvml.nvmlDeviceGetMemoryInfo(handle, memory) == 0
        assert (memory[1], memory[0]) == torch.cuda.mem_get_info(1)
    """
    output = output_of(result("try", "--gpu=2xt4", "--context=300MiB", *script(body, prelude="")))
    # The context, an input of 100 MiB and its output.
    assert "0, Tesla T4, 15109, 0\n1, Tesla T4, 15109, 0\n1, Tesla T4, 15109, 500\n" in output


def test_under_fsdp_a_rank_holds_shards_and_what_it_gathers_is_communication():
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    report = result("try", "--gpu=2xt4", "--", *torchrun, JOBS / "sharded.py", 2)
    parts = report["gpus"][0]["breakdown_bytes"]
    assert (report["model"]["parameters"], report["trial"]["sharded"]) == (8 * 2048**2, True)
    assert (parts["weights"], parts["optimizer"]) == pytest.approx((64 * MIB, 128 * MIB), rel=0.001)
    assert parts["communication"] >= 32 * MIB and parts["activation_gradients"] < MIB
