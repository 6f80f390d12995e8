"""MMSegmentation's configs as MMEngine merges them, and its test as it really runs."""

import csv
import functools
import random
from pathlib import Path

import pytest
from harness import MIB, ROOT, case, codes, message, result, run, saved, unread
from readers import merged_by_mmengine
from stock_configs import STOCK, parameter_count, why_not_planned, without_model
from warming import warm_python

QUICK = ("--cudnn", "none", "--no-advice")
PSPNET = ("--model", "pspnet", *QUICK)
CUDNN = ("--cudnn", Path.home() / ".local/share/plan", "--no-advice", "--framework", "pytorch-2.10")
HERE = ("--python", warm_python())
STOCK_PSPNET = STOCK / "pspnet/pspnet_r50-d8_4xb2-40k_cityscapes-512x1024.py"


def allocated_mib(report):
    return report["gpus"][0]["peak_allocated_bytes"] / MIB


def scales_in(config):
    return [step["scale_factor"] for step in config["tta_pipeline"][-1]["transforms"][0]]


def crop_in(config):
    return next(step["crop_size"] for step in config["train_dataloader"]["dataset"]["pipeline"] if "crop_size" in step)


def child_of(base, text, name="child.py"):
    return saved(name, f"_base_ = [{str(base)!r}]\n{text}\n")


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    @functools.cache
    def description(config):
        path = tmp_path_factory.mktemp("imported") / "network.yaml"
        run("import", f"mmseg:{STOCK / config}", *HERE, "--output", path)
        return path

    return description


# Peaks of MMSegmentation 1.2.2's own multi-scale test, on a simulated RTX 3090.
ROWS = list(csv.DictReader((ROOT / "tests/data/mmseg_test_scales.csv").open()))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{Path(row['config']).stem} {row['scales']}")
def test_multi_scale_peaks(row, imported):
    is_built_in = row["config"].startswith(("pspnet", "deeplabv3plus"))
    network = ("--config", STOCK / row["config"], *([] if is_built_in else ["--model", imported(row["config"])]))
    flags = ("--gpu", "3090", "--autotune", "off", "--image", "1024x2048", "--scales", row["scales"].replace(" ", ","))
    assert 0.97 <= allocated_mib(result("estimate", *network, *flags, *CUDNN)) / int(row["allocated_mib"]) <= 1.08


# On a real RTX 4090, once cuDNN's trials were over and with them (github.com/Ryszawy/mgr_segformer_playground).
@pytest.mark.parametrize(("size", "steady_mib", "with_trials_mib"), [("b0", 953, 1135), ("b1", 1007, 1189)])
def test_segformers_published_peaks(size, steady_mib, with_trials_mib, imported):
    network = imported(f"segformer/segformer_mit-{size}_8xb1-160k_cityscapes-1024x1024.py")
    common = ("estimate", "--model", network, "--mode", "infer", "--gpu", "4090", *CUDNN, "--autotune")
    assert 0.97 <= allocated_mib(result(*common, "off")) / steady_mib <= 1.08
    # That run's cuDNN 8.7 cannot be asked, so the formulas stand for it. Later releases try hungrier engines.
    assert 0.97 <= allocated_mib(result(*common, "on", "--cudnn", "none")) / with_trials_mib <= 1.08
    assert allocated_mib(result(*common, "on")) >= with_trials_mib


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("pspnet/pspnet_r101-d8_4xb2-amp-80k_cityscapes-512x1024.py", "pspnet"),
        ("pspnet/pspnet_r50b-d32_4xb2-80k_cityscapes-512x1024.py", "pspnet"),
        ("pspnet/pspnet_r50-d8_4xb2-40k_cityscapes-512x1024_dark-zurich-1920x1080.py", "pspnet"),
        ("fcn/fcn_r18-d8_4xb2-80k_cityscapes-769x769.py", "fcn"),
        ("deeplabv3/deeplabv3_r50-d8_4xb2-40k_cityscapes-769x769.py", "deeplabv3"),
        ("deeplabv3plus/deeplabv3plus_r18-d8_4xb2-80k_cityscapes-512x1024.py", "deeplabv3plus"),
        ("deeplabv3/deeplabv3_r101-d16-mg124_4xb2-40k_cityscapes-512x1024.py", "refused"),
        ("hrnet/fcn_hr18_4xb2-40k_cityscapes-512x1024.py", "refused"),
        ("ocrnet/ocrnet_r101-d8_4xb2-40k_cityscapes-512x1024.py", "refused"),
        ("upernet/upernet_r50_4xb2-40k_cityscapes-512x1024.py", "refused"),
    ],
)
def test_a_stock_config_is_planned_as_its_own_network_or_refused(config, expected):
    assert without_model(STOCK / config) == expected


@pytest.mark.parametrize(
    ("mode", "own", "other"), [("train", "val", "test"), ("infer", "test", "val")], ids=["training", "testing"]
)
@pytest.mark.parametrize("keeps_ratio", [True, False])
def test_training_reads_the_validation_loader_and_testing_its_own(mode, own, other, keeps_ratio):
    def peak_mib(**loaders):
        lines = [
            f"{name}_dataloader = dict(batch_size={batch}, dataset=dict(pipeline="
            f"[dict(type='Resize', scale={scale}, keep_ratio={keeps})]))"
            for name, (batch, scale, keeps) in loaders.items()
        ]
        config = child_of(STOCK_PSPNET, "\n".join(lines))
        return allocated_mib(result("estimate", *PSPNET, "--gpu", "h200", "--config", config, "--mode", mode))

    large, small = (4, (4096, 2048), keeps_ratio), (1, (1024, 512), not keeps_ratio)
    assert peak_mib(**{own: large, other: small}) == peak_mib(val=large, test=large)
    assert peak_mib(**{own: small, other: large}) == peak_mib(val=small, test=small) < peak_mib(val=large, test=large)


def test_a_saved_import_is_its_configs_network_until_that_changes(imported):
    config = "segformer/segformer_mit-b0_8xb1-160k_cityscapes-1024x1024.py"
    common = ("check", "--model", imported(config), "--gpu", "h200", *QUICK, "--config")
    assert result(*common, child_of(STOCK / config, "train_dataloader = dict(batch_size=2)"))["fits"]
    wider = child_of(STOCK / config, "model = dict(backbone=dict(embed_dims=64))")
    assert "'model.type'" in unread(result(*common, wider, status=4))[0]


def test_another_architecture_plans_for_testing_and_training():
    assert why_not_planned(STOCK / "bisenetv2/bisenetv2_fcn_4xb4-160k_cityscapes-1024x1024.py") is None


def test_an_import_corrects_its_own_config_and_agrees_with_the_built_in_network():
    config = child_of(
        STOCK / "pspnet/pspnet_r18-d8_4xb2-80k_cityscapes-512x1024.py", "train_dataloader = dict(batch_size=3)"
    )
    common = ("--gpu", "3090", "--batch", 4, "--autotune", "off", *CUDNN)
    built_in = result("--config", config, *common)
    plan = result("--model", f"mmseg:{config}", *common, *HERE, "--in-place")
    assert (plan["model"]["parameters"], unread(plan)) == (parameter_count(config), [])
    assert allocated_mib(plan) == pytest.approx(allocated_mib(built_in), rel=0.02)
    assert merged_by_mmengine(config)["train_dataloader"]["batch_size"] == 4


def test_an_import_is_not_planned_for_other_classes_than_its_layers_have(imported):
    stock = "segformer/segformer_mit-b0_8xb1-160k_cityscapes-1024x1024.py"
    for change, flags in (("", ("--set", "classes=150")), ("model = dict(decode_head=dict(num_classes=150))", ())):
        config = child_of(STOCK / stock, change)
        before = config.read_text()
        done = run(
            "--model", imported(stock), "--config", config, *flags, "--gpu", "3090", *QUICK, "--in-place", status=2
        )
        assert "imported with classes=19" in done.stderr and config.read_text() == before


def test_a_misspelt_binding_is_not_passed_over_in_a_child():
    common = (*PSPNET, "--gpu", "3090", "--config", child_of(STOCK_PSPNET, ""))
    error = run(*common, "--bind", "batch_per_gpu=train_dataloder.batch_size", "--in-place", status=2).stderr
    assert "'train_dataloader.batch_size'" in error
    assert "'typo'" in message(result("check", *common, "--bind", "precision=typo"), "unused-flag")


def test_an_import_gets_no_verdict_for_another_config():
    other = STOCK / "fcn/fcn_r50-d8_4xb2-40k_cityscapes-512x1024.py"
    assert codes(result("--model", f"mmseg:{STOCK_PSPNET}", "--config", other, "--gpu", "t4", status=2)) == {
        "other-network"
    }


def test_another_head_is_pointed_to_the_import():
    report = result("check", "--model", "fcn", "--gpu", "2080ti", "--config", case("non_local.py"), status=2)
    assert "non_local.py:4: " in message(report, "other-network")
    assert "--model mmseg:non_local.py" in message(report, "other-network")


@pytest.mark.parametrize(
    "change",
    [
        "backbone=dict(dcn=dict(type='DCNv2'))",
        "neck=dict(type='FPN')",
        "decode_head=dict(pool_scales=(1, 2))",
        "decode_head=dict(loss_decode=[dict(type='DiceLoss')])",
        "backbone=dict(norm_cfg=dict(type='GN'))",
    ],
)
def test_any_change_to_the_layers_is_another_network(change):
    config = child_of(STOCK_PSPNET, f"model = dict({change})")
    assert codes(result(*PSPNET, "--gpu", "3090", "--config", config, status=2)) == {"other-network"}


@pytest.mark.parametrize(
    "text",
    [
        "model = dict(backbone=dict(norm_eval=True))",
        "model = dict(decode_head=dict(sampler=dict(type='OHEMPixelSampler')))",
        "optimizer = dict(type='AdamW')",
        "train_dataloader = dict(dataset=make())",
        "val_dataloader = make()",
        "_base_.model.update(more)",
        "custom_hooks = [make()]",
        "train_pipeline = [dict(type='RandomCrop', crop_size=(1024, 1024))]",
        "test_pipeline = [dict(type='Resize', scale=(4096, 2048), keep_ratio=True)]",
        "model = dict(backbone=dict(style=choose()))",
    ],
)
def test_what_is_not_modelled_or_does_not_run_is_reported(text):
    # A variable that nothing reads leaves no doubt about what runs.
    status = 0 if text.startswith(("optimizer", "train_pipeline", "test_pipeline")) else 4
    report = result("check", *PSPNET, "--gpu", "3090", "--config", child_of(STOCK_PSPNET, text), status=status)
    assert [text.split(": ")[0] for text in unread(report)] == ["child.py:2"]


def test_strides_are_read():
    report = result("estimate", *PSPNET, "--gpu", "3090", "--config", case("stride32.py"))
    scores = [
        layer
        for layer in report["layers"]
        if layer["name"].startswith("decode_head.classify") and layer["op"] == "conv"
    ]
    assert [layer["activation_bytes"] for layer in scores] == [2 * 19 * (512 // 32) * (1024 // 32) * 4]


def test_a_variable_that_nothing_reads_does_not_count():
    config = case("crop_variable_only.py")
    plan = result(*PSPNET, "--gpu", "3090", "--config", config)
    assert tuple(plan["input_size"]) == crop_in(merged_by_mmengine(config)) == (512, 1024)
    assert unread(plan)[0].startswith("crop_variable_only.py:2: 'crop_size'") and "512,1024" in unread(plan)[0]


def test_assignments_into_the_base_count():
    config = case("assigns_to_base.py")
    report = result("check", *PSPNET, "--gpu", "3090", "--config", config, status=1)
    assert (report["batch_size"], report["model"]["settings"]["depth"], report["obstacle"]) == (16, "101", "memory")
    plan = result(*PSPNET, "--gpu", "3090", "--config", config, "--in-place")
    assert merged_by_mmengine(config)["train_dataloader"]["batch_size"] == plan["batch_size"]


@pytest.mark.parametrize("scales", ["0.5,1,1.5,1.75", "0.25,0.5,0.6,0.75,1"])
def test_a_dumped_config_is_edited_where_its_scales_run(scales):
    config = case("dumped.py")
    plan = result(
        *PSPNET, "--image", "1024x2048", "--scales", scales, "--gpu", "1060", "--config", config, "--in-place"
    )
    written = scales_in(merged_by_mmengine(config))
    assert written == plan["scales"] != [0.5, 1, 1.5, 1.75]
    assert {type(scale) for scale in written} == {float}  # Resize raises on a whole number.


def test_scales_that_only_apply_on_request_are_a_risk():
    report = result("check", *PSPNET, "--gpu", "1060:3.9GiB", "--config", case("dumped.py"))
    assert [finding["severity"] for finding in report["findings"] if finding["code"] == "out-of-memory"] == ["risk"]


def test_amp_is_read_and_is_for_training_alone():
    common = (*PSPNET, "--gpu", "3070", "--config", case("amp.py"))
    assert result("check", *common, "--cudnn", CUDNN[1])["assumed"]["precision"] == "amp-fp16"
    assert result("estimate", *common, "--mode", "infer")["assumed"]["precision"] == "fp32"


def test_sliding_windows_are_read():
    common = (*PSPNET, "--image", "1024x2048", "--gpu", "1060:4200MiB", "--config", case("slide.py"))
    assert result(*common)["scales"] == [0.5, 0.75, 1, 1.25, 1.5, 1.75]
    Path("slide.py").write_text(Path("slide.py").read_text().replace("'slide'", "'whole'"))
    assert max(result(*common)["scales"]) < 1.5


def test_every_pass_is_held():
    common = (
        *PSPNET,
        "--config",
        case("pspnet_base.py"),
        "--image",
        "1024x2048",
        "--scales",
        "0.5,0.75,1,1.25,1.5,1.7",
    )
    assert 1.7 not in result(*common, "--gpu", "1060")["scales"]
    assert result("estimate", *common, "--gpu", "3090")["gpus"][0]["peak_tensor_bytes"] / (1024 * MIB) == pytest.approx(
        6.05, rel=0.03
    )


@pytest.mark.parametrize("writing", [("--in-place",), ("--output", "out/child.py")], ids=["in place", "child"])
@pytest.mark.parametrize(
    ("name", "total", "ends"), [("two_schedulers.py", 16, [1500, 40000]), ("pspnet_base.py", 2, [40000])]
)
def test_every_scheduler_moves(name, total, ends, writing):
    run(*PSPNET, "--gpu", "3090", "--batch", 4, "--rescale", "--config", case(name), *writing)
    written = merged_by_mmengine(name if len(writing) == 1 else writing[1])
    moved = [end * total // 4 for end in ends]
    assert [(step["begin"], step["end"]) for step in written["param_scheduler"]] == list(
        zip([0, *moved], moved, strict=False)
    )
    assert (written["train_cfg"]["max_iters"], written["optim_wrapper"]["optimizer"]["lr"]) == (
        moved[-1],
        0.01 * 4 / total,
    )


@pytest.mark.parametrize("schedulers", ["make()", "[dict(by_epoch=False, end=5), make()]"])
def test_nothing_is_rescaled_unless_all_is(schedulers):
    config = child_of(STOCK_PSPNET, f"param_scheduler = {schedulers}")
    before = config.read_text()
    report = result(*PSPNET, "--gpu", "3090", "--batch", 4, "--rescale", "--config", config, "--in-place", status=2)
    assert "'make()'" in message(report, "manual-edit") and config.read_text() == before


def test_the_total_comes_from_the_name_and_only_once():
    schedulers = "[dict(by_epoch=True, end=5), dict(by_epoch=False, milestones=[10, 30])]"
    config = child_of(STOCK_PSPNET, f"param_scheduler = {schedulers}")
    for _ in range(2):
        run(*PSPNET, "--gpu", "3090", "--batch", 2, "--rescale", "--config", config, "--in-place")
        written = merged_by_mmengine(config)
        assert (written["optim_wrapper"]["optimizer"]["lr"], written["train_cfg"]["max_iters"]) == (0.01 / 4, 40000 * 4)
        assert written["param_scheduler"] == [
            {"by_epoch": True, "end": 5},
            {"by_epoch": False, "milestones": [40, 120]},
        ]


OWN_STATEMENTS = [
    "train_dataloader = dict(num_workers=1)",
    "size = (640, 640)\nmodel = dict(data_preprocessor=dict(size=size), test_cfg=dict(mode='slide', crop_size=size, stride=size))",
    "n = 2\ntrain_dataloader = dict(batch_size=n)\nval_dataloader = dict(batch_size=n)",
    "_base_.train_dataloader.batch_size = 6",
    "_base_.train_dataloader.dataset.pipeline[3]['crop_size'] = (600, 600)",
    "steps = [dict(type='RandomCrop', crop_size={{_base_.crop_size}})]\ntrain_dataloader = dict(dataset=dict(pipeline=steps))",
    "env_cfg = dict(_delete_=True, dist_cfg=dict(backend='gloo'))",
    "train_cfg = dict(max_iters=8)\ntrain_cfg.update(max_iters=80)",
]


@pytest.mark.parametrize("seed", range(16))
def test_a_correction_changes_what_runs_and_nothing_else(seed):
    dice = random.Random(seed)
    config = child_of(STOCK_PSPNET, "\n".join(dice.sample(OWN_STATEMENTS, 3)))
    if seed % 4 == 0:
        from mmengine import Config

        Config.fromfile(config).dump(str(config))
    expected = merged_by_mmengine(config)
    target = dice.choice([config, Path("out/corrected.py")])
    run(
        *PSPNET,
        "--gpu",
        "h200",
        "--batch",
        5,
        "--input",
        "384x448",
        "--autotune",
        "on",
        "--config",
        config,
        "--output",
        target,
        "--ignore=steps",
    )
    expected["train_dataloader"]["batch_size"] = 5
    expected["model"]["data_preprocessor"]["size"] = (384, 448)
    expected["env_cfg"]["cudnn_benchmark"] = True
    next(step for step in expected["train_dataloader"]["dataset"]["pipeline"] if "crop_size" in step)["crop_size"] = (
        384,
        448,
    )
    runs = [
        key for key in expected if key == "model" or key.endswith(("_dataloader", "_cfg", "_wrapper", "_scheduler"))
    ]
    written = merged_by_mmengine(target)
    assert {key: written[key] for key in runs} == {key: expected[key] for key in runs}


def test_scales_in_a_child_of_a_stock_config():
    plan = result("--config", STOCK_PSPNET, *QUICK, "--image", "1024x2048", "--gpu", "1060", "--output", "child.py")
    written, stock = merged_by_mmengine("child.py"), merged_by_mmengine(STOCK_PSPNET)
    assert scales_in(written) == plan["scales"] == written["img_ratios"] != stock["img_ratios"]
    assert unread(plan) == []
    assert written["tta_pipeline"][1]["transforms"][1:] == stock["tta_pipeline"][1]["transforms"][1:]


def test_a_base_that_cannot_be_read_is_in_the_verdict():
    config = child_of("gone.py", "crop_size = (512, 512)\ntrain_dataloader = dict(batch_size=2)")
    assert "gone.py" in unread(result("check", *PSPNET, "--gpu", "3090", "--config", config, status=4))[0]
    assert (
        "only a variable"
        in run(
            *PSPNET, "--ignore=gone.py", "--gpu", "3090", "--config", config, "--input", 256, "--in-place", status=2
        ).stderr
    )


def test_a_config_that_imports_its_bases_is_refused_with_the_way_forward():
    config = saved("a.py", "from mmengine.config import read_base\nwith read_base():\n    from .b import *\n")
    assert "a.py:2: " in (error := run(*PSPNET, "--config", config, status=2).stderr) and ".dump(" in error


def test_with_cp_in_the_built_in_network_is_that_of_mmsegmentation():
    config = child_of(STOCK_PSPNET, "model = dict(backbone=dict(with_cp=True))")
    common = ("estimate", "--gpu", "3090", "--autotune", "off", "--validation", "none", *QUICK, *HERE, "--config")
    plain, built_in = result(*common, STOCK_PSPNET), result(*common, config)
    own = result(*common, config, "--model", f"mmseg:{config}")
    assert len(built_in["checkpoint"]["blocks"]) == len(own["checkpoint"]["blocks"]) == 3 + 4 + 6 + 3
    assert allocated_mib(built_in) == pytest.approx(allocated_mib(own), rel=0.02)
    assert allocated_mib(built_in) < 0.8 * allocated_mib(plain) and unread(built_in) == []


def test_chosen_checkpoints_are_written_for_mmengine_and_read_back():
    from operator import attrgetter

    from gpuplan.importer.sources import load

    common = ("--gpu", "3090:9GiB", *QUICK, "--config")
    plan = result(*common, STOCK_PSPNET, "--batch", 4, "--checkpoint", "auto", "--output", "new.py")
    names = merged_by_mmengine("new.py")["activation_checkpointing"]
    assert names == plan["checkpoint"]["blocks"] != []
    segmentor = load(f"mmseg:{STOCK_PSPNET}", {}, None).module
    assert all(callable(attrgetter(name)(segmentor).forward) for name in names)  # As MMEngine looks them up.
    assert result("check", *common, "new.py")["gpus"] == plan["gpus"]
    run(*common, "new.py", "--checkpoint", "none", "--in-place")
    assert not merged_by_mmengine("new.py")["activation_checkpointing"]


def test_accumulation_and_a_fused_optimizer_are_read():
    config = child_of(STOCK_PSPNET, "optim_wrapper = dict(accumulative_counts=4, optimizer=dict(fused=True))")
    report = result("check", "--gpu", "3090", *QUICK, "--config", config)
    assert (report["assumed"]["accumulate"], report["assumed"]["optimizer_step"], unread(report)) == (4, "fused", [])
