"""The URLs that we tell people to use.

An installer that finds no page at an index URL goes on to PyPI without a word, and Blob storage
serves no index.html for `simple/jaxlib/`. So we try a URL, as an installer would, first.
"""

from dataclasses import dataclass
from urllib.parse import quote

from build_support.base import console
from build_support.config.index import IndexSettings
from build_support.index.stores.protocol import Store

# Stands for the page's own folder where we cannot know it. The page's script fills it in.
PLACEHOLDER = "CHANNEL_URL"


@dataclass(frozen=True)
class Address:
    files: str  # The channel's URL, for wheels and flat pages.
    indexes: str | None  # The channel's URL at which `simple/` works, if there is one.
    readable: bool = True

    def flat(self, variant: str) -> str:
        return f"{self.files}/{quote(f'{variant}/index.html'.lstrip('/'))}"

    def simple(self, variant: str) -> str | None:
        return f"{self.indexes}/{quote(variant)}/simple/" if self.indexes and variant else None

    def pip_option(self, variant: str) -> str:
        simple = self.simple(variant)
        return f'--extra-index-url "{simple}"' if simple else f'--find-links "{self.flat(variant)}"'


def channel_url(store: Store, settings: IndexSettings) -> str | None:
    return f"{settings.base_url.rstrip('/')}/{settings.channel}" if settings.base_url else store.url


def find_address(store: Store, settings: IndexSettings, project_folder: str | None) -> Address:
    """Try one stored `<variant>/simple/<project>/` at each URL that may serve it."""
    url = channel_url(store, settings) or PLACEHOLDER
    if not store.remote:
        return Address(url, url)
    if project_folder is None:
        return Address(url, None)
    folder = quote(project_folder)
    if _answers(f"{url}/{folder}"):
        return Address(url, url)
    if not _answers(f"{url}/{folder}index.html"):
        cause = f"{url} cannot be read without a credential, so nobody can install from it."
        also = "\nCheck `index.base-url` too." if settings.base_url else ""
        console.warn(f"{cause} {store.how_to_make_public()}{also}")
        return Address(url, None, readable=False)
    website = f"{(settings.web_url or '').rstrip('/')}/{settings.channel}"
    if settings.web_url and _answers(f"{website}/{folder}"):
        return Address(url, website)
    console.warn(
        f"{url}/{folder} does not answer, so the commands use --find-links. For a PEP 503 URL, "
        "turn on the account's static website and set `index.web-url`."
    )
    return Address(url, None)


def _answers(url: str) -> bool:
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    retries = Retry(3, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=retries))
        try:
            # An `auth` that adds nothing keeps ~/.netrc out of it.
            with session.get(url, timeout=30, stream=True, auth=lambda request: request) as answer:
                is_page = answer.headers.get("Content-Type", "").startswith("text/html")
                # A CDN may answer every path with a page of its own, or with an older one of ours.
                return answer.ok and is_page and b".whl#sha256=" in next(answer.iter_content(2**16))
        except (requests.RequestException, StopIteration):
            return False
