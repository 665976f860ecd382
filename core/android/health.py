"""What a device is, and how warm and charged it is."""

import platform
import re
from typing import Any

from ..assessment import Value
from ..settings import cores
from .device import Device, DeviceError, advice_on, states

HOST = "host"
# Android's THERMAL_STATUS_LIGHT. Where there is no status, a battery this warm stands for it.
THROTTLING_STATUS, THROTTLING_CELSIUS = 1, 42


class Identity(Value):
    serial: str
    model: str
    chip: str = ""
    abis: tuple[str, ...] = ()
    android: str = ""
    emulated: bool = False

    @property
    def name(self) -> str:
        return f"{self.model} (emulated: not a phone's time)" if self.emulated else self.model


class Condition(Value):
    """None where the device does not say."""

    battery_percent: int | None = None
    temperature_c: float | None = None
    thermal_status: int | None = None
    charge_uah: int | None = None
    plugged_in: bool | None = None

    @property
    def is_hot(self) -> bool:
        if self.thermal_status is None:
            return (self.temperature_c or 0) >= THROTTLING_CELSIUS
        return self.thermal_status >= THROTTLING_STATUS


def host() -> Identity:
    return Identity(serial=HOST, model="This computer", chip=f"{platform.machine()}, {cores()} cores")


def identity_of(device: Device) -> Identity:
    return identified(device.serial, device.run("getprop").output, device.run("uname", "-m").output)


def identified(serial: str, properties: str, machine: str) -> Identity:
    known = dict(re.findall(r"^\[(.+?)\]: \[(.*)\]$", properties, re.MULTILINE))
    abis = tuple(filter(None, (known.get("ro.product.cpu.abilist") or known.get("ro.product.cpu.abi", "")).split(",")))
    chip = " ".join(filter(None, (known.get("ro.soc.manufacturer"), known.get("ro.soc.model"))))
    virtual = "1" in (known.get("ro.kernel.qemu"), known.get("ro.boot.qemu"))
    virtual |= known.get("ro.hardware") in ("goldfish", "ranchu", "cutf_cvm")
    # Android on an x86 kernel is an emulator or a container, whatever it says of itself.
    on_arm = machine.strip().startswith(("aarch", "arm"))
    return Identity(
        serial=serial,
        model=known.get("ro.product.model") or serial,
        chip=chip or known.get("ro.board.platform") or known.get("ro.hardware", ""),
        abis=abis,
        android=known.get("ro.build.version.release", ""),
        emulated=virtual or not on_arm or not abis,
    )


def condition_of(device: Device) -> Condition:
    text = device.run("dumpsys", "battery").output + device.run("dumpsys", "thermalservice").output

    def number(name: str) -> int | None:
        found = re.search(rf"^\s*{name}: (-?\d+)$", text, re.MULTILINE)
        return int(found[1]) if found else None

    level, tenths = number("level"), number("temperature")
    return Condition(
        battery_percent=None if level is None else round(100 * level / (number("scale") or 100)),
        temperature_c=tenths / 10 if tenths else None,
        thermal_status=number("Thermal Status"),
        charge_uah=number("Charge counter") or None,
        plugged_in="powered: true" in text if "powered: " in text else None,
    )


def survey() -> list[dict[str, Any]]:
    """Each device, as `devices --json` lists it."""
    entries = []
    for serial, state in states().items():
        entry = {
            "serial": serial,
            "state": state,
            "problem": advice_on(state),
            "wireless": ":" in serial or "._adb" in serial,
        }
        if not entry["problem"]:
            try:
                device = Device(serial)
                entry |= identity_of(device).model_dump() | condition_of(device).model_dump()
            except DeviceError as error:
                entry["problem"] = str(error)
        entries.append(entry)
    return entries


def survey_rows(entries: list[dict[str, Any]]) -> list[tuple[str, ...]]:
    """With a header."""

    def row(entry: dict[str, Any]) -> tuple[str, ...]:
        units = {"battery_percent": "%", "temperature_c": " °C"}
        return (
            entry["serial"],
            entry["problem"] or entry["model"] + " (emulated)" * entry["emulated"],
            entry.get("chip", ""),
            ", ".join(entry.get("abis", ())),
            entry.get("android", ""),
            *("" if entry.get(name) is None else f"{entry[name]}{unit}" for name, unit in units.items()),
        )

    return [("Serial", "Model", "Chip", "ABI", "Android", "Battery", "Temperature"), *map(row, entries)]
