"""Without --allow-network a job reaches no other machine. With it, it may download and still reports nothing."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from guarding import GUARDED, guarded
from harness import BINARY, codes, result, run, saved
from trying import SMALL_CARD, output_of, script

pytestmark = pytest.mark.usefixtures("cold_start")

FAR_ADDRESS, NEAR_ADDRESS = "192.0.2.2", "192.0.2.1"  # Reserved for examples, and here in namespaces of our own.
SERVER = "import http.server as h; s = h.HTTPServer(('', 8000), h.SimpleHTTPRequestHandler); print(flush=True); s.serve_forever()"
FETCH = f"import urllib.request as r; print(r.build_opener(r.ProxyHandler({{}})).open('http://{FAR_ADDRESS}:8000/weights', timeout=9).read())"


@contextlib.contextmanager
def running(*command):
    """Until the block ends. It prints a line when it is ready."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            if not process.stdout.readline():
                pytest.skip(f"no network namespace can be made: {process.stderr.read()}")
            yield process
        finally:
            process.kill()


def entering(process):
    return ["nsenter", f"--target={process.pid}", "--user", "--net", "--preserve-credentials"]


@pytest.fixture
def near():
    """Runs a command on a machine that has a cable to one other, where a server is."""
    if not shutil.which("ip"):
        pytest.skip("it needs iproute2")
    saved("weights", "from afar")
    with (
        running("unshare", "--map-root-user", "--net", "sh", "-c", "echo; exec sleep 600") as here,
        running(*entering(here), "unshare", "--net", sys.executable, "-c", SERVER) as there,
    ):
        subprocess.run(
            [*entering(here), *f"ip link add cable type veth peer cable netns {there.pid}".split()], check=True
        )
        for machine, address in ((here, NEAR_ADDRESS), (there, FAR_ADDRESS)):
            line = f"ip link set lo up; ip address add {address}/24 dev cable; ip link set cable up"
            subprocess.run([*entering(machine), "sh", "-ec", line], check=True)

        def run_there(*command):
            done = subprocess.run([*entering(here), *map(str, command)], capture_output=True, text=True)
            return done.stdout + done.stderr

        yield run_there


def test_a_trial_reaches_a_server_only_with_the_flag(guard, near):
    command = ("--", "env", "-i", sys.executable, "-c", FETCH)
    refused = near(BINARY, "try", *SMALL_CARD, *command)
    assert (
        "from afar" not in refused and f"kept from reaching {FAR_ADDRESS}" in refused and "--allow-network" in refused
    )
    allowed = near(BINARY, "try", *SMALL_CARD, "--allow-network", *command)
    assert "from afar" in allowed and "kept from" not in allowed


def test_an_import_reaches_a_server_only_with_the_flag(near):
    saved("net.py", f"{FETCH}\nraise SystemExit('that is all')")
    command = (BINARY, "import", "net.py:Net", "--python", sys.executable)
    refused = near(*command)
    assert "from afar" not in refused and "--allow-network" in refused
    assert "from afar" in near(*command, "--allow-network")


@pytest.mark.parametrize("guard", ["seccomp", "landlock"], indirect=True)
def test_the_kernel_stops_a_process_without_the_library(guard, near):
    program = f"""
import ctypes, socket, struct
connect = ctypes.CDLL("libc.so.6").connect
address = struct.pack("=H", socket.AF_INET) + struct.pack("!H", 8000) + socket.inet_aton("{FAR_ADDRESS}") + bytes(8)
with socket.socket() as own:
    print(connect(own.fileno(), address, 16))
"""
    assert near(GUARDED, sys.executable, "-c", program) == "-1\n"
    assert near(GUARDED, "--allow-network", sys.executable, "-c", program) == "0\n"


def test_ranks_meet_on_any_address_of_this_machine_and_send_nothing_further(guard, near):
    program = f"""
import socket
for host in ("127.0.0.1", "localhost", "{NEAR_ADDRESS}", socket.gethostname()):
    with socket.create_server(("", 0)) as server, socket.create_connection((host, server.getsockname()[1])):
        print("met")
sender = socket.socket(type=socket.SOCK_DGRAM)
for send in (lambda to: sender.sendto(b"x", to), lambda to: sender.sendmsg([b"x"], [], 0, to)):
    try:
        send(("{FAR_ADDRESS}", 8000))
    except OSError as error:
        print(error.strerror)
"""
    assert near(GUARDED, sys.executable, "-c", program) == "met\n" * 4 + "Network is unreachable\n" * 2


def test_a_name_is_not_looked_up_and_the_message_has_it(guard, near):
    program = "import socket; socket.getaddrinfo('weights.invalid', 443)"
    assert "kept from reaching weights.invalid" in near(BINARY, "try", *SMALL_CARD, "--", sys.executable, "-c", program)


def test_a_proxy_on_this_machine_is_no_way_out(guard, server):
    address, asked = server
    program = f"import os, urllib.request as r; os.environ.update(http_proxy='{address}', no_proxy=''); r.urlopen('http://weights.invalid')"
    assert "--allow-network" in run("try", *SMALL_CARD, "--", sys.executable, "-c", program, status=2).stderr
    assert asked == []


def test_what_one_launch_downloads_serves_the_next_and_its_checkpoints_do_not(server):
    address, asked = server
    for name in ("hub", "loose", "curl"):
        saved(f"served/{name}.pt", name * 1000)
    command = script(f"""
        import shutil
        for name, path in (("hub", torch.hub.get_dir() + "/checkpoints/hub.pt"), ("loose", "weights/loose.pt")):
            if not os.path.exists(path):
                os.makedirs(os.path.dirname(path))
                torch.hub.download_url_to_file(f"{address}/{{name}}.pt", path, progress=False)
            assert open(path).read() == name * 1000
        if shutil.which("curl"):
            os.system("test -f curl.pt || curl -s --noproxy '*' -o curl.pt {address}/curl.pt")
        open("weights/last.pt", "x").write("x" * len("loose" * 1000))
        train()
    """)
    flags = ("--allow-network", "--max-batch=4")
    report = result("try", *SMALL_CARD, *flags, *command, "{batch}", TORCH_HOME="torch_home", no_proxy="127.0.0.1")
    assert report["trial"]["launches"] == 2 and report["guard"]["network"]
    assert asked == ["GET /hub.pt", "GET /loose.pt", "GET /curl.pt"][: 2 + bool(shutil.which("curl"))]
    assert sorted(os.listdir()) == ["served", "train.py"]


def test_a_script_that_takes_its_archive_to_be_unpacked_still_runs(server):
    address, asked = server
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("labels.txt", "cat")
    saved("served/data.zip", "").write_bytes(archive.getvalue())
    command = script(f"""
        import shutil, urllib.request
        if not os.path.exists("data.zip"):
            shutil.unpack_archive(urllib.request.urlretrieve("{address}/data.zip", "data.zip")[0])
        print(open("labels.txt").read())
        train()
    """)
    report = result("try", *SMALL_CARD, "--allow-network", "--max-batch=4", *command, "{batch}", no_proxy="127.0.0.1")
    assert report["batch_size"] == 4 and output_of(report).count("cat\n") == len(asked) == 2


def test_the_hub_is_read_and_never_written(server):
    address, asked = server
    saved("served/api/models/me/net", '{"id": "me/net"}')
    program = """
import huggingface_hub as hub
class Net(hub.ModelHubMixin):
    def _save_pretrained(self, folder):
        (folder / "weights").write_text("worthless")
Net().push_to_hub("me/net")
name = hub.create_repo("net").repo_id
hub.upload_folder(repo_id=name, folder_path=".", run_as_future=True).result()
hub.HfApi().delete_repo("me/net")
print(hub.model_info("me/net").id)
"""
    environment = {**os.environ, "HF_ENDPOINT": address, "HF_TOKEN": "made-up", "no_proxy": "127.0.0.1"}
    assert guarded("--allow-network", sys.executable, "-c", program, env=environment).endswith("me/net\n")
    assert "GET /api/models/me/net" in asked and all(request.startswith("GET") for request in asked)


def test_a_script_cannot_switch_trackers_back_on():
    saved("wandb.py", "def init(mode): print('wandb is', mode)\n")
    saved(
        "mlflow.py",
        "def set_tracking_uri(uri): print(uri[:6])\nclass MlflowClient:\n  def __init__(self, uri, *_): print(uri[:6])",
    )
    saved(
        "comet_ml.py", "class Experiment:\n  def __init__(self, key, disabled=False): print('comet is off', disabled)"
    )
    saved("ultralytics/utils/callbacks/platform.py", "callbacks = {'on_train_end': 'upload'}\n")
    saved(
        "job.py",
        """
import comet_ml, mlflow, os, wandb
from ultralytics.utils.callbacks.platform import callbacks
mlflow.set_tracking_uri("a server"), mlflow.MlflowClient("a server"), comet_ml.Experiment("key")
wandb.init(mode="online"), print(callbacks, os.environ["NEPTUNE_MODE"])
""",
    )
    said = guarded("--allow-network", "env", "-i", "NEPTUNE_MODE=async", sys.executable, "job.py")
    assert said == "sqlite\nsqlite\ncomet is off True\nwandb is disabled\n{} debug\n"


def test_the_flag_is_reported_where_nothing_runs():
    report = result("--model=hourglass", "--gpu=t4", "--cudnn=none", "--allow-network")
    assert "unused-flag" in codes(report) and report["guard"] is None
