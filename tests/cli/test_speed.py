"""Time in an answer: splits that go by speed, comparisons of cards, and what remedies and test scales cost."""

import re
from pathlib import Path

import pytest
from harness import ROOT, SAMPLES, SMALL, codes, message, result, run, saved
from on_device import PLAN

MIXED = ("--model", "centernet-104", "--gpu", "t4", "--gpu", "4090")
CITYSCAPES = ("--model", "pspnet", "--image", "1024x2048")


def test_a_slow_split_is_a_risk_whose_flags_lead_to_a_faster_one():
    largest = result(*MIXED)
    assert (largest["verdict"], len(largest["chunk_sizes"])) == ("fits", 2)
    (flags,) = re.findall(r"Add (--prefer \w+)", message(largest, "slow-split"))
    fastest = result(*MIXED, *flags.split())
    assert fastest["images_per_second"] > 2 * largest["images_per_second"]
    assert fastest["batch_size"] < largest["batch_size"] and "slow-split" not in codes(fastest)


def test_a_step_waits_for_its_slowest_gpu():
    report = result(*MIXED)
    slow, fast = (gpu["step_seconds"] for gpu in report["gpus"])
    assert slow > 2 * fast
    assert report["images_per_second"] == pytest.approx(report["batch_size"] / slow)
    assert {gpu["step_source"] for gpu in report["gpus"]} == {"estimated"}


def test_a_given_batch_is_split_by_speed_on_unlike_cards_and_evenly_on_like_ones():
    flags = ("--model", SMALL, "--input", 512, "--batch", 96)
    unlike = result(*flags, "--gpu", "t4", "--gpu", "3090")
    # The 3090 has three times the T4's bandwidth, and four times its arithmetic.
    assert 2.5 < unlike["chunk_sizes"][1] / unlike["chunk_sizes"][0] < 8
    even = result("estimate", *flags[:4], "--chunks", "48,48", "--gpu", "t4", "--gpu", "3090")
    assert even["images_per_second"] < unlike["images_per_second"] / 1.5
    assert "--prefer speed --batch 96" in message(even, "slow-split")
    assert result(*flags, "--gpu", "2x3090")["chunk_sizes"] == [48, 48]


def test_on_one_card_the_preference_changes_nothing():
    flags = ("--model", SMALL, "--gpu", "t4")
    assert result(*flags, "--prefer", "speed")["batch_size"] == result(*flags)["batch_size"]


def test_a_stock_config_on_its_own_cards_is_not_called_slow():
    assert "slow-split" not in codes(
        result("check", "--config", SAMPLES / "CenterNet-104.json", "--gpu", "8xv100-32gb")
    )


def test_a_time_is_printed_with_two_figures():
    rate = result("--model", SMALL, "--gpu", "t4")["images_per_second"]
    (printed,) = re.findall(r"about ([\d,.]+) images", " ".join(run("--model", SMALL, "--gpu", "t4").stdout.split()))
    assert float(printed.replace(",", "")) == float(f"{rate:.2g}")


def test_a_comparison_has_each_card_s_own_answer():
    cards = ("t4", "2xl4", "a100-40gb")
    flags = ("--model", SMALL, "--compare", ",".join(cards))
    keys = ("verdict", "chunk_sizes", "images_per_second", "gpus")
    for compared, card in zip(result(*flags)["cards"], cards, strict=True):
        alone = result("--model", SMALL, "--gpu", card)
        assert [compared[key] for key in keys] == [alone[key] for key in keys]
    text = run(*flags, "--html", "page.html").stdout
    assert re.search(r"card +batch +chunks +headroom +images/s", text) and "precision fp32" in text
    assert max(map(len, text.splitlines())) <= 80
    chart = Path("page.html").read_text().split("<svg")[1].split("</svg>")[0]
    assert all(name in chart for name in ("Tesla T4", "2 x L4", "A100 SXM4 40GB"))


def test_a_comparison_fits_only_if_every_card_does():
    flags = ("--model", "hourglass", "--batch", 32, "--compare", "t4,a100-40gb")
    report = result("estimate", *flags, status=1)
    assert [card["verdict"] for card in report["cards"]] == ["does-not-fit", "fits"] and not report["fits"]


def test_a_doubt_withholds_the_verdict_of_a_comparison():
    config = saved("job.yaml", "batch_size: 8\nprecision: 16-mixed\n")
    done = run("check", "--model", SMALL, "--config", config, "--compare", "t4,l4", status=4)
    assert done.stdout.count("doubt [") == 1 and "Fastest" not in done.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--gpu", "t4"), "leave out --gpu"),
        (("--config", SAMPLES / "CenterNet-104.json", "--output", "out.json"), "--output is for one card"),
        (("--compare", "t44"), "t44"),
    ],
)
def test_what_a_comparison_cannot_do_is_refused(flags, words):
    assert words in run("--model", "centernet-104", "--compare", "t4,l4", *flags, status=2).stderr
    assert not Path("out.json").exists()


def test_each_remedy_has_the_speed_of_the_run_that_it_names():
    flags = ("--model", SMALL, "--gpu", "t4:1GiB")
    advice = {remedy["code"]: remedy for remedy in result("estimate", *flags, "--batch", 64, status=1)["advice"]}
    accumulating = result("estimate", *flags, *advice["accumulation"]["plan_flag"].split())
    assert advice["accumulation"]["images_per_second"] == pytest.approx(accumulating["images_per_second"])
    in_half = result(*flags, *advice["mixed-precision"]["plan_flag"].split())
    assert advice["mixed-precision"]["images_per_second"] == pytest.approx(in_half["images_per_second"])


def test_recomputing_every_block_costs_about_one_more_forward_pass():
    flags = ("estimate", "--model", "pspnet", "--gpu", "a100-80gb", "--batch", 4)
    plain, recomputing = (result(*flags, *more)["images_per_second"] for more in ((), ("--checkpoint", "*")))
    assert 1.15 < plain / recomputing < 1.4


def test_each_test_scale_has_its_seconds_and_they_add_up():
    report = result(*CITYSCAPES, "--gpu", "3090", "--scales", "0.5,1,2")
    seconds = {each["scale"]: each["seconds_per_image"] for each in report["scale_times"]}
    assert seconds[2] / seconds[1] == pytest.approx(4, rel=0.1)  # By the pixels.
    assert sum(seconds.values()) == pytest.approx(1 / report["images_per_second"], rel=0.05)


def test_a_scale_that_does_not_fit_whole_gets_a_window_that_does():
    flags = (*CITYSCAPES, "--gpu", "t4:4GiB", "--scales", "1,1.75")
    whole = result(*flags)
    (window,) = (remedy for remedy in whole["advice"] if remedy["code"] == "sliding-window")
    sliding = result(*flags, *window["plan_flag"].split())
    assert (whole["scales"], sliding["scales"]) == ([1], [1, 1.75])
    assert sliding["images_per_second"] == pytest.approx(window["images_per_second"])
    side = int(window["plan_flag"].split("=")[1])
    assert result(*flags, f"--set=window={side * 5 // 4}", "--no-advice")["scales"] == [1]


def test_every_window_is_counted():
    flags = ("estimate", *CITYSCAPES, "--gpu", "3090", "--scales", 1, "--set=window=512")
    one = result("estimate", "--model", "pspnet", "--image", "512x512", "--gpu", "3090", "--scales", 1)
    # At a stride of 342 there are 3 rows of 6.
    assert one["images_per_second"] / result(*flags)["images_per_second"] == pytest.approx(18, rel=0.15)


@pytest.mark.usefixtures("stand_in")
class TestOnAVisibleCard:
    """The stand-in's first engine takes 4 ms for any layer, and its second 1 ms. The network has five to run."""

    flags = ("estimate", *PLAN, "--batch", 2)

    @pytest.mark.parametrize(("autotune", "layer_seconds"), [("off", 0.004), ("on", 0.001)])
    def test_a_step_is_added_up_from_its_timed_layers(self, autotune, layer_seconds):
        (gpu,) = result(*self.flags, "--autotune", autotune)["gpus"]
        assert gpu["step_source"] == "measured"
        assert gpu["step_seconds"] == pytest.approx(5 * layer_seconds, abs=0.002)

    def test_nothing_is_called_measured_without_measuring(self):
        assert result(*self.flags, "--no-measure")["gpus"][0]["step_source"] == "estimated"

    def test_a_profile_keeps_the_times(self):
        live = result("measure", *PLAN, "--batch", 2, "--output", "card.json")["gpus"][0]
        stored = result(*self.flags, "--profile", "card.json", STAND_IN_GPUS="")["gpus"][0]
        assert (stored["step_seconds"], stored["step_source"]) == (live["step_seconds"], "measured")


def test_a_released_profile_without_times_gets_an_estimate():
    stored = ROOT / "tests/released/files/4f2bb14"
    (gpu,) = result("estimate", "--model", stored / "small.yaml", "--profile", stored / "profile.json", "--batch", 2)[
        "gpus"
    ]
    assert (gpu["name"], gpu["step_source"]) == ("Made-up card", "estimated") and gpu["step_seconds"] > 0
