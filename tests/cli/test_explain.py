import shlex

import pytest
from harness import ROOT, case, result, run

LOGS = ROOT / "tests/data/logs"


@pytest.mark.parametrize(
    ("log", "code", "memory", "words"),
    [
        ("body_parts", "not-memory", "probably not", ".contiguous()"),
        ("hourglass", "not-memory", "no", "channels-last"),
        ("centernet", "chunk-count", "no", "one chunk for each GPU"),
        ("scnn", "out-of-memory", "yes", "-batchSize"),
        ("ademxapp", "autotune", "probably not the tensors", "MXNET_CUDNN_AUTOTUNE_DEFAULT=0"),
    ],
)
def test_the_five_reports(log, code, memory, words):
    (finding,) = result("explain", LOGS / f"{log}.txt")["findings"]
    assert (finding["code"], finding["memory"]) == (code, memory)
    assert words in finding["message"]


@pytest.mark.parametrize(
    ("log", "code", "figures"),
    [
        (
            "CUDA out of memory. Tried to allocate 64.00 MiB (GPU 0; 10.76 GiB total capacity; 9.87 GiB already\n"
            "  allocated; 34.00 MiB free; 9.89 GiB reserved in total by PyTorch)",
            "out-of-memory",
            {
                "tried_to_allocate": "64.00 MiB",
                "total_capacity": "10.76 GiB",
                "allocated": "9.87 GiB",
                "free": "34.00 MiB",
                "reserved": "9.89 GiB",
            },
        ),
        (
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 23.57 GiB "
            "of which 1.10 GiB is free. Of the allocated memory 20.50 GiB is allocated by PyTorch, and 1.60 GiB is reserved "
            "by PyTorch but unallocated.",
            "out-of-memory",
            {
                "total_capacity": "23.57 GiB",
                "free": "1.10 GiB",
                "allocated": "20.50 GiB",
                "reserved_but_unallocated": "1.60 GiB",
            },
        ),
        ("cuda runtime error (2) : out of memory at THCStorage.cu:58", "out-of-memory", {}),
        (
            "given chunk sizes don't sum up to the tensor's size (sum(chunk_sizes) == 48, but expected 1)",
            "chunk-sum",
            {"sum_of_chunks": "48"},
        ),
        (
            "Expected more than 1 value per channel when training, got input size torch.Size([1, 512, 1, 1])",
            "chunk-too-small",
            {"batch_norm_input": "[1, 512, 1, 1]"},
        ),
        ("RuntimeError: GET was unable to find an engine to execute this computation", "out-of-memory", {}),
        (
            (LOGS / "scnn.txt").read_text(),
            "out-of-memory",
            {"convolution_input": "12,128,72,200", "convolution_filter": "256,128,3,3"},
        ),
        (
            (LOGS / "centernet.txt").read_text(),
            "chunk-count",
            {"batch_size": "8", "chunk_sizes": "[1, 1, 1, 1, 1, 1, 1, 1]"},
        ),
        ("RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR", "unknown", {}),
        ("KeyError: 'image'", "unknown", {}),
    ],
)
def test_causes_and_figures_from_standard_input(log, code, figures):
    report = result("explain", stdin=log)
    assert report["findings"][0]["code"] == code
    assert figures.items() <= report["figures"].items()


def test_the_next_command_names_the_model_and_keeps_file_names_as_text():
    command = result("explain", LOGS / "centernet.txt", "--config", "$(touch x) it's.json")["next_command"]
    assert shlex.split(command) == ["plan", "--model", "centernet-104", "--config", "$(touch x) it's.json"]
    assert "--config '$(touch x)" in command


def test_an_empty_log_is_bad_input():
    assert "the log is empty" in run("explain", stdin=" \n", status=2).stderr


@pytest.mark.parametrize(("old", "new"), [(" ", "\u00a0"), ("\n", "\r")])
def test_a_log_copied_from_a_page_or_an_old_terminal_reads_the_same(old, new):
    log = (LOGS / "centernet.txt").read_text()
    assert result("explain", stdin=log.replace(old, new)) == result("explain", stdin=log)


def explained(name, *replacements):
    text = case(name).read_text()
    for old, new in replacements:
        text = text.replace(old, new)
    return result("explain", stdin=text)


@pytest.mark.parametrize(
    ("arch", "frame", "model"),
    [
        ("resdcn_18", "resnet_dcn.py", "centernet-resdcn --set depth=18"),
        ("res_101", "msra_resnet.py", "centernet-res --set depth=101"),
        ("dla_34", "pose_dla_dcn.py", "centernet-dla-34"),
        ("hourglass", "large_hourglass.py", "centernet-hourglass"),
    ],
)
def test_the_logs_own_network_batch_and_chunks(arch, frame, model):
    report = explained("resdcn.log", ("resdcn_18", arch), ("resnet_dcn.py", frame))
    assert report["next_command"] == f"plan --model {model} --batch 100 --chunks 10,90 --advise"
    run(
        *report["next_command"].split()[1:-1],
        "--no-advice",
        "--cudnn=none",
        "--gpu=2xh100",
        status=int(arch == "hourglass"),
    )


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("sliding_window.log", 'device="cpu"'), ("trainer_eval_notebook.log", "eval_accumulation_steps")],
)
@pytest.mark.parametrize("wording", ["CUDA out of memory", "CUDA error: out of memory"])
def test_a_validation_that_ran_out_gets_its_own_remedy(name, remedy, wording):
    report = explained(name, ("CUDA out of memory", wording), ("OutOfMemoryError", "RuntimeError"))
    cause = report["findings"][0]
    assert (cause["phase"], cause["smaller_batch_helps"]) == ("validation", "no") and remedy in cause["message"]
    assert "{batch}" not in report["next_command"] + report["next_remark"]


def test_a_dead_worker_after_a_shortage_that_was_survived():
    ending, survived = explained("nnunet_workers.log")["findings"]
    assert (ending["cause"], ending["memory"], ending["severity"]) == ("worker-died", "not the gpu's", "fault")
    assert (survived["code"], survived["severity"]) == ("out-of-memory", "note")


def test_a_batch_that_does_not_divide_is_not_memory():
    report = explained("not_divisible.log")
    assert [(cause["code"], cause["memory"]) for cause in report["findings"]] == [("chunk-split", "no")]
    assert (report["figures"]["total_batch"], report["figures"]["gpus"]) == ("4", "3")
