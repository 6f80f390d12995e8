"""A launch is more than one command: its machines, its scheduler, and the config that lies under it."""

import argparse
import shutil
from pathlib import Path

import pytest
import yaml
from harness import SAMPLES, SMALL, case, codes, doubts, message, result, run, saved
from readers import commands_run_by, parsed
from yacs.config import CfgNode

QUICK = ("--cudnn", "none", "--no-advice")


def small(cards, config, *flags):
    return ("--model", SMALL, "--gpu", cards, *QUICK, "--config", config, *flags)


def test_three_machines_of_four_cards():
    script = case("three_nodes.sh")
    for cards in (4, 12):
        report = result("check", *small(f"{cards}xt4", script))
        assert report["chunk_sizes"] == [20] * cards
        assert "3 machines, with 12 processes and a batch of 240" in message(report, "machines")
    assert "chunk-count" in codes(result("check", *small("t4", script), status=1))
    for cards, on_each in ((12, 4), (2, 2)):
        plan = result(*small(f"{cards}xt4", script, "--in-place"))
        options = parsed(commands_run_by(script)[0], **{"nnodes": int, "nproc-per-node": int, "batch-size": int})
        assert (options.nnodes, options.nproc_per_node, options.batch_size) == (3, on_each, plan["batch_per_gpu"])


def test_a_total_and_its_rate_are_those_of_all_the_machines():
    script = saved("a.sh", "torchrun --nnodes 2 --nproc_per_node 4 train.py --total_batch_size 64 --lr 0.5\n")
    assert result("check", *small("4xt4", script))["chunk_sizes"] == [8] * 4
    run(*small("4xt4", script, "--batch", 64, "--rescale", "--bind=learning_rate=--lr", "--in-place"))
    assert script.read_text().endswith("--total_batch_size 128 --lr 1.0\n")


def test_the_schedulers_gpus_follow_the_correction():
    script = case("gres.sbatch")
    before = script.read_text()
    batch = result("--gpu", "t4", *QUICK, "--config", script, "--in-place")["batch_size"]
    assert script.read_text() == before.replace("gpu:2", "gpu:1").replace(
        "0,1 --batch_size 24", f"0 --batch_size {batch}"
    )
    script.write_text(before.replace("gpu:2", "gpu:v100:1"))
    assert "chunk-count" in codes(result("check", "--gpu", "2xt4", *QUICK, "--config", script, status=1))


@pytest.mark.parametrize(
    "text",
    [
        "#SBATCH -N 2\n#SBATCH --gpus={all}\n#SBATCH --ntasks-per-node={each}  # Why.\nsrun python train.py",
        "#SBATCH --nodes=2 --gres=gpu:a100:{each},tmp:9\n#SBATCH -n{all}\nsrun -u python train.py",
        "srun --ntasks={all} --ntasks-per-node={each} --gres gpu:{each} python train.py",
        "#SBATCH --nodes=2\n#SBATCH --gpus-per-node={each}\n#SBATCH --ntasks-per-node=1\n"
        "srun torchrun --nnodes $SLURM_NNODES --nproc_per_node $SLURM_GPUS_PER_NODE train.py",
        "accelerate launch --num_machines 2 --num_processes {all} train.py",
        "deepspeed --num_nodes=2 --num_gpus={each} train.py",
        'N={each}\nARGS="--nnodes=2 --nproc_per_node $N"\npython -m torch.distributed.launch $ARGS --use_env train.py',
    ],
)
def test_every_count_of_a_launch_is_read_and_corrected(text):
    script = saved("a.sh", text.format(each=4, all=8) + " --batch_size 16\n")
    report = result("check", *small("4xt4", script))
    assert report["chunk_sizes"] == [16] * 4 and "8 processes and a batch of 128" in message(report, "machines")
    batch = result(*small("3xt4", script, "--in-place"))["batch_per_gpu"]
    assert script.read_text() == text.format(each=3, all=6) + f" --batch_size {batch}\n"


def test_sbatch_lines_after_the_first_command_are_comments():
    script = saved(
        "a.sh", "#!/bin/bash\ncd .\n#SBATCH --gres=gpu:1\ntorchrun --nproc_per_node 2 train.py --batch_size 16\n"
    )
    assert result("check", *small("2xt4", script))["chunk_sizes"] == [16, 16]


def test_fabric_gives_each_device_the_batch():
    script = case("fabric_run.sh")
    assert result("check", *small("3xt4", script))["chunk_sizes"] == [100] * 3
    batch = result(*small("2xt4", script, "--in-place"))["batch_per_gpu"]
    assert commands_run_by(script)[0][3:] == ["--devices=2", "--strategy=ddp", "fit.py", f"loader.batch_size={batch}"]


def test_so_does_lightning():
    config = saved("a.yaml", "trainer: {devices: 2, num_nodes: 3, strategy: ddp}\ndata: {batch_size: 8}\n")
    report = result("check", *small("2xt4", config))
    assert (report["chunk_sizes"], report["assumed"]["parallel"]) == ([8, 8], "ddp") and "48" in message(
        report, "machines"
    )
    batch = result(*small("4xt4", config, "--in-place"))["batch_per_gpu"]
    assert yaml.safe_load(config.read_text()) == {
        "trainer": {"devices": 4, "num_nodes": 3, "strategy": "ddp"},
        "data": {"batch_size": batch},
    }


def test_the_hint_under_a_launcher_binds_each_processs_batch():
    script = case("short_flag.sh")
    assert "--bind 'batch_per_gpu=train.py -b'" in run("check", *small("4xt4", script), status=2).stderr
    assert result("check", *small("4xt4", script, "--bind", "batch_per_gpu=train.py -b"))["chunk_sizes"] == [400] * 4


def test_a_batch_that_may_be_each_gpus_or_the_total_is_a_doubt():
    arguments = small("2xt4", saved("a.yaml", "batch_size: 8\n"), "--parallel", "ddp")
    assert "--bind batch_per_gpu=batch_size" in message(result(*arguments, "--in-place", status=4), "whose-batch")
    assert result("check", *arguments, "--bind=batch=batch_size")["chunk_sizes"] == [4, 4]
    assert result("check", *arguments, "--bind=batch_per_gpu=batch_size")["chunk_sizes"] == [8, 8]
    saved("a.yaml", "per_device_train_batch_size: 8\n")
    assert result("check", *arguments)["chunk_sizes"] == [8, 8]


def test_so_is_one_that_the_launched_script_divides():
    arguments = small("2xt4", saved("a.sh", "torchrun --nproc_per_node 2 train.py --batch-size 8\n"))
    saved("train.py", "import os\nsteps = size // (args.batch_size * world_size)\n")
    run("check", *arguments)
    saved("train.py", "import os\nloader = DataLoader(data, args.batch_size // WORLD_SIZE)\n")
    assert "train.py:2" in message(result("check", *arguments, status=4), "whose-batch")
    saved("train.py", "import os\nfrom engine import Engine\n")
    saved("engine.py", "batch_size = self.args.batch_size // self.world_size\n")
    assert "engine.py:1" in message(result("check", *arguments, status=4), "whose-batch")


def mmengine_config_of(script):
    """As MMSegmentation's train.py puts it together."""
    from mmengine import Config, DictAction

    words = commands_run_by(script)[0]
    parser = argparse.ArgumentParser()
    parser.add_argument("config")
    parser.add_argument("--launcher")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction)
    options = parser.parse_args(words[words.index("tools/train.py") + 1 :])
    config = Config.fromfile(options.config)
    config.merge_from_dict(options.cfg_options)
    return config


def with_roads():
    Path("configs").mkdir()
    shutil.copy(SAMPLES / "pspnet_base.py", "configs")
    return Path(shutil.copy(SAMPLES / "pspnet.py", "configs/roads.py"))


def test_cfg_options_beat_the_config_that_the_script_names():
    script, cards = case("cfg_options.sbatch"), ("--gpu", "2xa100-80gb", *QUICK)
    report = result("check", "--model", "pspnet", *cards, "--config", script, status=4)
    assert report["chunk_sizes"] == [6, 6] and "configs/roads.py" in doubts(report)[0]
    before = with_roads().read_text()
    report = result("check", *cards, "--config", script)
    assert (report["model"]["name"], report["chunk_sizes"]) == ("pspnet", [6, 6])
    plan = result("--gpu", "3090", *QUICK, "--config", script, "--input", "512x640", "--in-place")
    config = mmengine_config_of(script)
    assert config.train_dataloader.batch_size == plan["batch_size"]
    assert config.train_dataloader.dataset.pipeline[0].crop_size == (512, 640)
    assert (
        "gpu:1\n#SBATCH --ntasks-per-node=1\n" in script.read_text() and Path("configs/roads.py").read_text() == before
    )
    assert result("check", "--gpu", "3090", *QUICK, "--config", script)["input_size"] == [512, 640]


def test_a_value_of_the_named_config_is_overridden_in_the_script():
    with_roads()
    script = saved("jobs/a.sh", "python tools/train.py configs/roads.py >log\n")
    plan = result("--gpu", "3090", *QUICK, "--config", script, "--in-place")
    assert mmengine_config_of(script).train_dataloader.batch_size == plan["batch_size"]
    script.write_text(script.read_text().replace("--cfg-options", "--cfg-options model.decode_head.type=UPerHead"))
    assert "other-network" in codes(result("check", "--gpu", "3090", *QUICK, "--config", script, status=2))


def test_hrnets_test_at_the_scales_of_its_command():
    script, flags = case("scale_list.sh"), ("--ignore=seg_hrnet",)
    report = result("check", *small("a100-80gb", script, *flags), status=4)
    assert (report["assumed"]["mode"], report["input_size"]) == ("infer", [2 * 1024, 2 * 2048])
    saved("experiments/streets.yaml", (SAMPLES / "yacs.yaml").read_text() + "TEST: {SCALE_LIST: [1]}\n")
    kept = result(*small("t4:2GiB", script, *flags, "--in-place"))["scales"]
    config = CfgNode({"TEST": {"FLIP_TEST": False, "SCALE_LIST": [1]}})
    config.merge_from_list(commands_run_by(script)[0][4:])
    assert 1 < len(kept) < 4 and config.TEST.SCALE_LIST == kept


def detectron2_batch(script):
    """Each GPU's, by Detectron2's own steps."""
    words = commands_run_by(script)[0]
    parser = argparse.ArgumentParser()
    parser.add_argument("--config-file")
    parser.add_argument("--num-gpus", type=int, default=1)
    parser.add_argument("opts", nargs=argparse.REMAINDER)
    options = parser.parse_args(words[2:])
    config = CfgNode({"SOLVER": {"IMS_PER_BATCH": 16, "REFERENCE_WORLD_SIZE": 0, "BASE_LR": 0.1}})
    config.merge_from_file(options.config_file)
    config.merge_from_list(options.opts)
    return [config.SOLVER.IMS_PER_BATCH / (config.SOLVER.REFERENCE_WORLD_SIZE or options.num_gpus)] * options.num_gpus


@pytest.mark.parametrize("reference", [0, 8])
def test_detectron2s_pairs_and_its_reference_world_size(reference):
    saved("a.yaml", f"SOLVER:\n  IMS_PER_BATCH: 16\n  REFERENCE_WORLD_SIZE: {reference}\n")
    script = saved("a.sh", "python tools/train_net.py --config-file a.yaml SOLVER.BASE_LR 0.02\n")
    arguments = small("2xt4", script, "--ignore=GeneralizedRCNN")
    assert result("check", *arguments)["chunk_sizes"] == detectron2_batch(script) == [2 if reference else 16]
    assert result(*arguments, "--in-place")["chunk_sizes"] == detectron2_batch(script)
    assert len(detectron2_batch(script)) == 2


def test_hydras_winning_place_is_the_one_edited():
    main = saved("conf/main.yaml", "defaults:\n  - _self_\n  - data: big\ndata: {batch_size: 4}\n")
    saved("conf/data/big.yaml", "batch_size: 64\n")
    assert result("check", *small("t4", main))["batch_size"] == 64
    assert "conf/data/big.yaml:1" in run(*small("t4", main, "--in-place"), status=2).stderr
    saved("train.py", '@hydra.main(config_path="conf", config_name="main")\ndef main(cfg): ...\n')
    script = saved("a.sh", "python train.py\n")
    batch = result(*small("t4", script, "--in-place"))["batch_size"]
    assert script.read_text() == f"python train.py data.batch_size={batch}\n"
    main.write_text("defaults:\n  - data: big\n")
    run(*small("t4", main, "--in-place"))
    assert yaml.safe_load(main.read_text()) == {"defaults": [{"data": "big"}], "data": {"batch_size": batch}}
