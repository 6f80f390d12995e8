"""Stands in for nvidia-smi on the simulated card, whose NVML it asks. It is run as a program of its own."""

from __future__ import annotations

import argparse
import ctypes
import sys
import time
from typing import Any

_UNITS = {"memory": "MiB", "utilization": "%", "power": "W"}
_SPELLINGS = {"gpu_name": "name", "gpu_uuid": "uuid"}


def _text(call: Any, *arguments: Any) -> str:
    text = ctypes.create_string_buffer(96)
    call(*arguments, text, len(text))
    return text.value.decode()


def _cards() -> list[dict[str, Any]]:
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    count, major, minor = ctypes.c_uint(), ctypes.c_int(), ctypes.c_int()
    nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
    cards = []
    for index in range(count.value):
        handle, memory = ctypes.c_void_p(), (ctypes.c_ulonglong * 3)()
        nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(handle))
        nvml.nvmlDeviceGetMemoryInfo(handle, memory)
        nvml.nvmlDeviceGetCudaComputeCapability(handle, ctypes.byref(major), ctypes.byref(minor))
        cards.append(
            {
                "index": index,
                "count": count.value,
                "name": _text(nvml.nvmlDeviceGetName, handle),
                "uuid": _text(nvml.nvmlDeviceGetUUID, handle),
                "driver_version": _text(nvml.nvmlSystemGetDriverVersion),
                "compute_cap": f"{major.value}.{minor.value}",
                "timestamp": time.strftime("%Y/%m/%d %H:%M:%S.000"),
                **{f"memory.{part}": size >> 20 for part, size in zip(("total", "free", "used"), memory)},
                **dict.fromkeys(("utilization.gpu", "utilization.memory", "temperature.gpu", "power.draw"), 0),
            }
        )
    return cards


def _print_query(cards: list[dict[str, Any]], query: str, form: str) -> None:
    fields = [_SPELLINGS.get(field.strip(), field.strip()) for field in query.split(",")]
    units = [_UNITS.get(field.partition(".")[0], "") for field in fields]
    if "noheader" not in form:
        print(", ".join(field + f" [{unit}]" * bool(unit) for field, unit in zip(fields, units)))
    for card in cards:
        suffixes = [f" {unit}" if unit and "nounits" not in form else "" for unit in units]
        print(", ".join(f"{card[field]}{end}" if field in card else "[N/A]" for field, end in zip(fields, suffixes)))


def main() -> None:
    parser = argparse.ArgumentParser("nvidia-smi (simulated by plan)")
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("-q", "--query", action="store_true")
    parser.add_argument("-d", "--display")
    parser.add_argument("-i", "--id")
    parser.add_argument("--query-gpu")
    parser.add_argument("--query-compute-apps")
    parser.add_argument("--format", default="")
    asked = parser.parse_args()
    cards = [card for card in _cards() if not asked.id or {str(card["index"]), card["uuid"]} & {*asked.id.split(",")}]
    if not cards:
        sys.exit("No devices were found")
    if asked.query_gpu or asked.query_compute_apps:
        return _print_query(cards if asked.query_gpu else [], asked.query_gpu or asked.query_compute_apps, asked.format)
    for card in cards:
        if asked.list_gpus:
            print(f"GPU {card['index']}: {card['name']} (UUID: {card['uuid']})")
        elif asked.query:  # Scripts pick these lines out by their place below "GPU".
            print(f"GPU 00000000:{card['index']:02X}:00.0\n    FB Memory Usage")
            for part in ("Total", "Reserved", "Used", "Free"):
                print(f"        {part:<34}: {card.get('memory.' + part.lower(), 0)} MiB")
        else:
            used, total = card["memory.used"], card["memory.total"]
            print(f"| {card['index']:3}  {card['name']} (simulated) | {used}MiB / {total}MiB | 0% |")


if __name__ == "__main__":
    main()
