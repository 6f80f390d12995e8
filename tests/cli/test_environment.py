"""PyTorch's settings in the environment. tests/differential holds those that are honoured against PyTorch."""

import pytest
from harness import SMALL, message, result, unread

COMMON = ("estimate", "--model", SMALL, "--gpu", "t4", "--batch", 8, "--cudnn", "none", "--no-advice")
EXPANDABLE = "expandable_segments:True"


@pytest.mark.parametrize(
    ("environment", "framework", "allocator"),
    [
        ({"PYTORCH_CUDA_ALLOC_CONF": EXPANDABLE}, "pytorch-2.1", "expandable"),
        ({"PYTORCH_CUDA_ALLOC_CONF": f"backend:native, {EXPANDABLE}"}, "pytorch-2.10", "expandable"),
        ({"PYTORCH_ALLOC_CONF": EXPANDABLE}, "pytorch-2.10", "expandable"),
        ({"PYTORCH_ALLOC_CONF": EXPANDABLE}, "pytorch-2.8", "default"),
        ({"PYTORCH_ALLOC_CONF": EXPANDABLE, "PYTORCH_CUDA_ALLOC_CONF": "backend:native"}, "pytorch-2.10", "default"),
    ],
)
def test_expandable_segments_count_where_that_release_reads_them(environment, framework, allocator):
    report = result(*COMMON, "--framework", framework, **environment)
    assert (report["assumed"]["allocator"], unread(report)) == (allocator, [])
    assert report["gpus"] == result(*COMMON, "--framework", framework, "--allocator", allocator)["gpus"]


def test_the_flag_wins_and_says_so():
    report = result(*COMMON, "--allocator", "default", PYTORCH_CUDA_ALLOC_CONF=EXPANDABLE)
    assert report["assumed"]["allocator"] == "default" and EXPANDABLE in message(report, "unused-flag")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb:128"),
        ("PYTORCH_CUDA_ALLOC_CONF", "roundup_power2_divisions:[32:256,>:1]"),
        ("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync"),
        ("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:true"),
        ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
        ("CUBLAS_WORKSPACE_CONFIG", "4096"),
    ],
)
def test_what_is_not_modelled_is_reported_once(variable, value):
    (said,) = unread(result(*COMMON, status=4, **{variable: value}))
    assert variable in said and value in said
    assert result(*COMMON, *said.split()[-2:], **{variable: value})["fits"]
