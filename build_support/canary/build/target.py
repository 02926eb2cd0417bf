"""Run by the target Python: prints what the build must know of it."""

import json
import sys
import sysconfig
from pathlib import Path

version = f"{sys.version_info.major}{sys.version_info.minor}"
abi = version + ("t" if sysconfig.get_config_var("Py_GIL_DISABLED") else "")
library = Path(sys.base_prefix, "libs", f"python{abi}.lib")
facts = {
    "tag": f"cp{version}-cp{abi}",
    # Resolved, so that Bazel notices when one link is pointed at another Python.
    "include": Path(sysconfig.get_path("include")).resolve().as_posix(),
    "import_library": library.resolve().as_posix() if sys.platform == "win32" else "",
}
print(json.dumps(facts))
