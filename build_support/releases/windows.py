"""The ways to run JAX on a GPU under Windows, as `windows.toml` lists them."""

import functools
import tomllib
from pathlib import Path

import msgspec


class Way(msgspec.Struct, frozen=True):
    name: str
    serves: str
    gpus: tuple[int, int]
    commands: tuple[str, ...]


@functools.cache
def ways() -> list[Way]:
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text)["way"], list[Way])


def ways_in_words() -> str:
    lines = ["The ways to a GPU on Windows:"]
    for way in ways():
        lines += [f"- {way.name}: {way.serves}", *(f"    {line}" for line in way.commands)]
    return "\n".join(lines)


def ways_for(gpu: int) -> list[str]:
    return [way.name for way in ways() if way.gpus[0] <= gpu <= way.gpus[1]]
