"""Runs vcvarsall.bat in a short environment of its own, and reads what it set."""

import json
import sys
import tempfile
from pathlib import Path

from build_support.base import environment, process
from build_support.base.errors import Error
from build_support.toolchain.windows import system, visual_studio
from build_support.toolchain.windows.visual_studio import Toolset

# cmd.exe reads a script in the console's code page, so paths reach it as variables. Python writes
# the result, because `set` cannot tell a line break in a value from the next variable.
_SCRIPT = """\
@echo off
call "%CAPTURE_SCRIPT%" %CAPTURE_ARGUMENTS%
if errorlevel 1 exit /b 1
"%CAPTURE_PYTHON%" -I -S -c "%CAPTURE_CODE%"
"""
_CODE = "import json,os;e=dict(os.environ);f=open(e['CAPTURE_TO'],'w');json.dump(e,f);f.close()"


def capture(toolset: Toolset, sdk: str = "") -> tuple[dict[str, str], list[Path]]:
    """Load a toolset. Returns the variables, in upper case, and the folders added to PATH."""
    studio = toolset.studio
    arguments = " ".join(filter(None, ["amd64", sdk, f"-vcvars_ver={toolset.version}"]))
    changed, printed = _run(studio.vcvarsall, arguments)

    def failure(problem: str, fix: str) -> Error:
        return Error("\n  ".join([f"`{studio.vcvarsall} {arguments}` {problem}.", *printed]), fix)

    # vcvarsall.bat exits with 0 after most failures, so we judge it by what it has set.
    repair = "Run it in cmd.exe after `set VSCMD_DEBUG=1`, or repair Visual Studio."
    if not all(changed.get(name) for name in ("PATH", "INCLUDE", "LIB")):
        raise failure("failed", repair)
    if (loaded := changed.get("VCTOOLSVERSION")) != toolset.version:
        raise failure(f"loaded the toolset {loaded}", repair)
    if not changed.get("WINDOWSSDKDIR"):
        raise failure("found no Windows SDK", sdk_fix(studio))
    folders = dict.fromkeys(Path(entry) for entry in changed.pop("PATH").split(";") if entry)
    base = system.base_path()
    return changed, [folder for folder in folders if folder not in base]


def sdk_fix(studio: visual_studio.Studio) -> str:
    component = "Microsoft.VisualStudio.Component.Windows11SDK.22621"
    if studio.year == "2019":
        component = "Microsoft.VisualStudio.Component.Windows10SDK.19041"
    return f"As an administrator, run: {visual_studio.modify_command(studio, f'--add {component}')}"


def _run(script: Path, arguments: str) -> tuple[dict[str, str], list[str]]:
    """The variables that a script changes, none if it fails, and the last lines that it prints."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        result = folder / "environment.json"
        (folder / "capture.bat").write_text(_SCRIPT, "ascii", newline="\r\n")
        ours = {
            "PATH": ";".join(map(str, system.base_path())),
            "VSCMD_SKIP_SENDTELEMETRY": "1",
            "CAPTURE_SCRIPT": str(script),
            "CAPTURE_ARGUMENTS": arguments,
            "CAPTURE_PYTHON": sys.executable,
            "CAPTURE_CODE": _CODE,
            "CAPTURE_TO": str(result),
        }
        before = environment.merged(environment.inherited(), ours)
        cmd = system.windows_folder() / "System32" / "cmd.exe"
        # /d skips the user's AutoRun commands, through which `conda init` would change PATH.
        argv = [str(cmd), "/d", "/v:off", "/c", r".\capture.bat"]
        output = process.capture(argv, env=before, cwd=folder, timeout=300)
        after = json.loads(result.read_bytes()) if output.code == 0 and result.exists() else {}
    changed = {
        name: value
        for name, value in after.items()
        # Names like `=C:` and `__VSCMD_PREINIT_PATH` are the shell's and the script's own notes.
        if before.get(name) != value and not name.startswith(("=", "__")) and name != "PROMPT"
    }
    return changed, (output.stdout + output.stderr).strip().splitlines()[-10:]
