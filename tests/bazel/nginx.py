"""Real nginx as a Bazel HTTP cache, on loopback."""

from contextlib import contextmanager

from tests.support.nginx import nginx
from tests.support.servers import free_port

_SERVER = """
server {{
  listen 127.0.0.1:{port}; root data; client_max_body_size 0;
  auth_basic cache; auth_basic_user_file users;
  location / {{ dav_methods PUT; create_full_put_path on; }}
}}
"""
PASSWORD = "nginx-Passw0rd"


@contextmanager
def nginx_cache(program, folder):
    """Yields the cache's URL, login included. What it stores lies in `folder / "data"`."""
    port = free_port()
    (folder / "data").mkdir(parents=True)
    (folder / "users").write_text(f"builder:{{PLAIN}}{PASSWORD}\n")
    with nginx(folder, _SERVER.format(port=port), program):
        yield f"http://builder:{PASSWORD}@127.0.0.1:{port}"
