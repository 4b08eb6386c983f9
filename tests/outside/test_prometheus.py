"""The metrics, the dashboard and the alerts, in a real Prometheus."""

import json
import re
import socket
import subprocess
import urllib.parse
from pathlib import Path

import yaml
from harness import FIXTURES, ROOT, STANDIN, Process, Target, environment, wait_until
from live import DIRECT, Server

FLEET = ROOT / "packaging/fleet"
JOB = """
    cu.Init(0); k = function('_Z4stepv'); memory = out(cu.MemAlloc_v2, MIB)
    cu.standin_fail_next(2); cu.MemAlloc_v2(bytes(8), 1); cu.standin_fail_next(700); launch(k); say('ready')
    while True:
        launch(k, 100); cu.GraphLaunch(1, 0); cu.MemcpyHtoDAsync_v2(memory, 1, 64, 0); cu.CtxSynchronize(); time.sleep(0.01)
"""


def test_prometheus_scrapes_two_servers_and_every_query_has_data():
    servers = [Server(LD_LIBRARY_PATH=f"{STANDIN}:{FIXTURES}/nvml") for _ in range(2)]
    Target(JOB)
    page = servers[0].scrape().text
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    subprocess.run(["promtool", "check", "rules", FLEET / "alerts.yml"], check=True)
    targets = [f"127.0.0.1:{server.port}" for server in servers]
    Path("prometheus.yml").write_text(
        yaml.dump(
            {
                "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
                "rule_files": [str(FLEET / "alerts.yml")],
                "scrape_configs": [{"job_name": "gpbpf", "static_configs": [{"targets": targets}]}],
            }
        )
    )
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    Process(["prometheus", *options], environment(None), subprocess.DEVNULL)

    def query(text):
        text = text.replace("$instance", ".*").replace("$__rate_interval", "1m")
        try:
            answer = DIRECT.open(
                f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': text})}"
            )
        except OSError:
            return []
        return [each for each in json.load(answer)["data"]["result"] if each["value"][1] != "NaN"]

    wait_until(lambda: len(query('rate(gpbpf_calls_total{kind="launch"}[1m]) > 0')) == 2)
    panels = json.loads((FLEET / "dashboard.json").read_text())["panels"]
    assert len(panels) > 10
    for panel in panels:
        wait_until(lambda panel=panel: all(query(each["expr"]) for each in panel["targets"]))
    firing = wait_until(lambda: len(found := query('ALERTS{alertstate="firing"}')) >= 4 and found)
    assert {each["metric"]["alertname"] for each in firing} == {"CudaFatalError", "CudaOutOfMemory"}
    exposed = set(re.findall(r"^gpbpf_\w+", page, re.M))
    assert set(re.findall(r"gpbpf_\w+", (FLEET / "alerts.yml").read_text())) <= exposed


def test_the_alert_for_a_hang():
    series = {
        'gpbpf_calls_total{pid="7",kind="launch"}': "500+0x20",
        'gpbpf_thread_seconds_total{pid="7",state="gpu_wait"}': "0+60x20",
    }
    expected = [
        {
            "exp_labels": {"pid": "7", "severity": "critical"},
            "exp_annotations": {"summary": "Process 7 on  only waits for its GPU"},
        }
    ]
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "alert_rule_test": [
            {"eval_time": "15m", "alertname": "CudaJobHangs", "exp_alerts": expected}
        ],
    }
    Path("case.yml").write_text(
        yaml.dump({"rule_files": [str(FLEET / "alerts.yml")], "tests": [case]})
    )
    subprocess.run(["promtool", "test", "rules", "case.yml"], check=True)
