"""Stands in for JAX's build/build.py, of any era. It compiles nothing.

It parses its arguments with that release's recorded options, and writes wheels of that era's
names, with its traps. `standin.json`, at the top of the checkout, says which release, and what
else to do. Every run is appended to the journal that it names.
"""

import argparse
import base64
import hashlib
import json
import os
import platform
import shutil
import sys
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def parser_for(options):
    """`options` is one entry of tests/data/build_options.json."""
    top = argparse.ArgumentParser(allow_abbrev=False)
    ((command, flags),) = options.items()
    parser = top
    if command:
        parser = top.add_subparsers(required=True).add_parser(command, allow_abbrev=False)
    for flag, kind in flags.items():
        if kind == "flag":
            parser.add_argument(flag, action="store_true")
        elif kind == "optional":
            parser.add_argument(flag, nargs="?", const="true")
        elif flag in ("--bazel_options", "--bazel_startup_options"):
            parser.add_argument(flag, action="append", default=[])
        else:
            parser.add_argument(flag, choices=kind if isinstance(kind, list) else None)
    return top


def wanted(args):
    if "wheels" in args:
        return [name.replace("jax-cuda-", "") for name in (args["wheels"] or "jaxlib").split(",")]
    plugin = args.get("build_cuda_kernel_plugin") or args.get("build_gpu_kernel_plugin")
    pjrt = args.get("build_cuda_pjrt_plugin") or args.get("build_gpu_pjrt_plugin")
    both = args.get("build_gpu_plugin")
    made = {"jaxlib": not (plugin or pjrt), "plugin": both or plugin, "pjrt": both or pjrt}
    return [role for role in made if made[role]]


def version_of(me, args):
    version, today = me["version"], time.strftime("%Y%m%d")
    if me["wheel_rule"]:
        env = dict(o.split("=")[1:] for o in args["bazel_options"] if o.startswith("--repo_env"))
        kinds = {"release": "", "nightly": f".dev{env.get('ML_WHEEL_BUILD_DATE')}"}
        return version + kinds.get(env.get("ML_WHEEL_TYPE"), ".dev0+selfbuilt")
    if suffix := os.environ.get("WHEEL_VERSION_SUFFIX") if me["reads_suffix"] else None:
        return version + suffix
    early = version in ("0.4.11", "0.4.12", "0.4.13", "0.4.14")
    release = os.environ.get("JAXLIB_RELEASE") or early
    return version if release and not os.environ.get("JAXLIB_NIGHTLY") else f"{version}.dev{today}"


def write_wheel(folder, project, version, tag, requires=()):
    info = f"{project}-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", f"Name: {project}", f"Version: {version}"]
    members = {
        f"{project}/standin.txt": "This is a stand-in, not JAX.",
        f"{info}/METADATA": "\n".join([*headers, *(f"Requires-Dist: {r}" for r in requires), ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }
    rows = []
    for name, text in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=")
        rows.append(f"{name},sha256={digest.decode()},{len(text)}\n")
    members[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"])
    with zipfile.ZipFile(folder / f"{project}-{version}-{tag}.whl", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)


def make(me, args, output):
    series = args.get("python_version") or "{}.{}".format(*sys.version_info)
    python = "cp" + series.replace("-ft", "").replace(".", "")
    level = "manylinux_2_27" if me["wheel_rule"] else "manylinux2014"
    systems = {"win32": "win_amd64", "darwin": "macosx_11_0_arm64"}
    system = systems.get(sys.platform, f"{level}_{platform.machine()}")
    tag = f"{python}-{python}{'t' * series.endswith('-ft')}-{system}"
    major = (args.get("cuda_version") or "12")[:2]
    if "wheels" not in args:
        major = args.get("gpu_plugin_cuda_version") or "12"  # Whatever --cuda_version says.
    version = version_of(me, args)
    for role in wanted(args):
        if role in me["hand_over"]:
            shutil.copy(me["hand_over"][role], output)
        elif role == "jaxlib":
            write_wheel(output, "jaxlib", version, tag, ["numpy>=1.21", "scipy>=1.7"])
        elif role == "plugin":
            pin = f"jax-cuda{major}-pjrt=={version}"
            cudnn = f'nvidia-cudnn-cu{major}>=9.0,<10.0; extra == "with-cuda"'
            write_wheel(output, f"jax_cuda{major}_plugin", version, tag, [pin, cudnn])
        else:
            write_wheel(output, f"jax_cuda{major}_pjrt", version, f"py3-none-{system}")
    if me["fault"] == "stale":
        write_wheel(output, "jaxlib", version, f"cp38-cp38-{system}")
        write_wheel(output, "jaxlib", f"{me['version']}.dev0+selfbuilt", tag)


def main():
    me = json.loads((ROOT / "standin.json").read_text("utf-8"))
    args = vars(parser_for(me["options"]).parse_args())
    rc_files = [Path(o.partition("=")[2]) for o in args["bazel_startup_options"] if "rc=" in o]
    rc = "".join(path.read_text("utf-8") for path in rc_files)
    entry = {"argv": sys.argv[1:], "cwd": str(Path.cwd()), "env": dict(os.environ), "rc": rc}
    with Path(me["journal"]).open("a", encoding="utf-8") as journal:
        journal.write(json.dumps(entry | {"python": sys.executable, "pid": os.getpid()}) + "\n")
    (ROOT / ".jax_configure.bazelrc").write_text("# Overwritten on every run.\n")
    if args["configure_only"]:
        return
    print("This is a stand-in for build.py.", flush=True)
    fault = me["fault"]
    if fault == "hang":
        time.sleep(600)
    if fault == "memory" and "--jobs=1\n" not in rc:
        sys.exit("gcc: fatal error: Killed signal terminated program cc1plus")
    if fault == "fail" or (fault == "fail-3.12" and args.get("python_version") == "3.12"):
        sys.exit("nvcc fatal   : Unsupported gpu architecture 'compute_120'")
    output = Path(args["output_path"])
    output.mkdir(parents=True, exist_ok=True)
    if fault != "nothing":
        make(me, args, output)


if __name__ == "__main__":
    main()
