import json

from hypothesis import given
from hypothesis import strategies as st

from build_support.bazel.events import ActionCounter, ActionCounts, read_events

RUNNERS = {
    "total": 12,
    "internal": 5,
    "linux-sandbox": 1,
    "disk cache hit": 2,
    "remote cache hit": 4,
}
METRICS = {"actionSummary": {"runnerCount": [{"name": k, "count": v} for k, v in RUNNERS.items()]}}
EVENTS = f'{{"id":{{"started":{{}}}}}}\n{json.dumps({"buildMetrics": METRICS})}\n'
LINE = "INFO: 12 processes: 2 disk cache hit, 4 remote cache hit, 5 internal, 1 linux-sandbox."
COUNTS = ActionCounts(executed=1, disk_hits=2, remote_hits=4)


def counted(path, lines, events=None):
    counter = ActionCounter(path)
    for line in lines:
        counter.feed(line)
    if events:
        path.write_text(events)
    return counter.finish()


def test_a_missing_or_cut_off_file_counts_nothing(tmp_path):
    path = tmp_path / "events.json"
    assert read_events(path) == ActionCounts()
    for length in range(0, len(EVENTS) - 2, 7):
        path.write_text(EVENTS[:length])
        assert read_events(path) == ActionCounts()
    path.write_text(EVENTS)
    assert read_events(path) == COUNTS
    assert COUNTS.total == 7


def test_each_call_counts_once_and_the_file_goes(tmp_path):
    path = tmp_path / "events.json"
    earlier = [
        "\x1b[32mINFO: \x1b[0m9000 processes: 70 action cache hit, 8000 local, 1000 remote.",
        "INFO: 1 process: 1 internal.",
    ]
    assert counted(path, [*earlier, LINE], EVENTS) == COUNTS + ActionCounts(
        8000, executed_remotely=1000
    )
    assert not path.exists()


def test_either_source_is_enough(tmp_path):
    assert counted(tmp_path / "events.json", [LINE, LINE]) == COUNTS + COUNTS
    assert counted(tmp_path / "events.json", [], EVENTS) == COUNTS


def test_a_killed_run_s_file_is_not_counted(tmp_path):
    (tmp_path / "events.json").write_text(EVENTS)
    assert counted(tmp_path / "events.json", []) == ActionCounts()


def test_no_line_upsets_the_counter(tmp_path):
    @given(st.text())
    def check(text):
        assert counted(tmp_path / "none", [text, f"INFO: 3 processes: {text}"]).total >= 0

    check()
