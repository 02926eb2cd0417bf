"""Real nginx as a Bazel HTTP cache, on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager

_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log error.log; events {{}}
http {{
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  server {{
    listen 127.0.0.1:{port}; root data; client_max_body_size 0;
    auth_basic cache; auth_basic_user_file users;
    location / {{ dav_methods PUT; create_full_put_path on; }}
  }}
}}
"""
PASSWORD = "nginx-Passw0rd"


@contextmanager
def nginx_cache(program, folder):
    """Yields the cache's URL, login included. What it stores lies in `folder / "data"`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "data").mkdir(parents=True)
    (folder / "users").write_text(f"builder:{{PLAIN}}{PASSWORD}\n")
    (folder / "nginx.conf").write_text(_CONFIG.format(port=port))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as server:
        try:
            while not (folder / "nginx.pid").exists():  # It is written once the port is open.
                assert server.poll() is None, (folder / "error.log").read_text()
                time.sleep(0.05)
            yield f"http://builder:{PASSWORD}@127.0.0.1:{port}"
        finally:
            server.terminate()
