"""`jax-wheels publish` against simple503 and dumb-pypi, and with one very large wheel.

`--azure` also counts requests on Azurite, which takes many minutes to fill.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from benchmarks.measure import JAX_WHEELS, measure, median
from build_support.base.paths import venv_python
from build_support.config.azure_account import CONNECTION_STRING
from build_support.wheels.integrity import record_hash
from tests.index.helpers import make_set
from tests.index.proxy import proxied
from tests.support.azurite import azurite
from tests.support.tools import cached
from tests.support.wheels import make_wheel, members_of

PEERS = ("dumb-pypi==1.15.0", "simple503==0.4.0")
PUBLISH = (*JAX_WHEELS, "publish")
MOST_MB = 200
MOST_REQUESTS = 40


def peers() -> Path:
    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([venv_python(folder), "-m", "pip", "install", "-qq", *PEERS], check=True)

    return venv_python(cached("index-peers", install)).parent


def nightlies(dist: Path, count: int) -> list[Path]:
    """Four projects in one variant, so that one more wheel changes the largest pages."""
    wheels = []
    for night in range(count // 4):
        version = f"0.5.0.dev{night}"
        wheels += [*make_set(dist, version), make_wheel(dist / "cuda121", "jax", version)]
    return wheels


def one_more(folder: Path, run: int) -> Path:
    make_wheel(folder / f"more{run}/cuda121", "jaxlib", f"0.6.{run}")
    return folder / f"more{run}"


def in_a_folder(folder: Path, wheels: list[Path]) -> bool:
    listing = folder / "packages.json"
    with listing.open("w") as file:
        for wheel in wheels:
            digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
            print(json.dumps({"filename": wheel.name, "hash": f"sha256={digest}"}), file=file)
    site = ("--to", folder / "site")
    first = measure(*PUBLISH, folder / "dist", *site)
    simple = measure(peers() / "simple503", "-e", "-c", wheels[0].parent, folder / "simple503")
    more = median([measure(*PUBLISH, one_more(folder, run), *site) for run in range(3)])
    dumb = measure(
        *(peers() / "dumb-pypi", "--package-list-json", listing),
        *("--output-dir", folder / "dumb", "--packages-url", "../wheels"),
    )
    print(f"  first publish           {first}")
    print(f"  simple503 -e -c         {simple}")
    print(f"  one more (median of 3)  {more}")
    print(f"  dumb-pypi               {dumb}")
    ratios = (
        f"{first.wall / simple.wall:.2f} wall (goal at 10,000: 1), {first.cpu / simple.cpu:.2f} CPU"
    )
    print(f"  first publish / simple503: {ratios}")
    print(f"  one more / dumb-pypi: {more.cpu / dumb.cpu:.2f} CPU (goal at 10,000: 0.25)")
    quick = first.wall <= simple.wall and more.cpu <= dumb.cpu / 4
    return (quick or len(wheels) < 10_000) and max(first.peak_mb, more.peak_mb) < MOST_MB


def on_azure(folder: Path) -> bool:
    with azurite(folder / "azurite") as account, proxied(account) as proxy:
        for container in ("unstable", "$web"):
            account.service().create_container(container, public_access="blob")
        env = {**os.environ, CONNECTION_STRING: account.connection_string}
        first = measure(*PUBLISH, folder / "dist", "--to=azure", env=env)
        env[CONNECTION_STRING] = proxy.connection_string
        more = measure(*PUBLISH, one_more(folder, 0), "--to=azure", env=env)
    reads = sum(method == "GET" and ".whl" in path.split("?")[0] for method, path in proxy.requests)
    print(f"  Azurite, first publish  {first}")
    print(f"  Azurite, one more       {more}; {len(proxy.requests)} requests, {reads} wheels read")
    lean = max(first.peak_mb, more.peak_mb) < MOST_MB
    return lean and len(proxy.requests) <= MOST_REQUESTS and not reads


def large_wheel(dist: Path) -> None:
    chunks = [os.urandom(10**6)] * 2000
    path = make_wheel(dist / "cpu", "large", "1")
    members = members_of(path)
    members["large-1.dist-info/RECORD"] += f"data,{record_hash(chunks)},\n".encode()
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open("data", "w", force_zip64=True) as member:
            member.writelines(chunks)
        for name, data in members.items():
            archive.writestr(name, data)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--azure", action="store_true")
    azure = parser.parse_args().azure
    met = []
    for count in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{count:,} wheels of 1.5 kB", flush=True)
            met.append(in_a_folder(Path(scratch), nightlies(Path(scratch, "dist"), count)))
            met.append(not azure or on_azure(Path(scratch)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        large_wheel(folder / "dist")
        cost = measure(*PUBLISH, folder / "dist", "--to", folder / "site")
        print(f"One wheel of 2 GB\n  first publish           {cost}")
        met += [cost.peak_mb < MOST_MB, not azure or on_azure(folder)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
