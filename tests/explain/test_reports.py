"""Public reports of failed builds and installs.

Each log was written for these tests, and takes only its error's wording from the report. The
causes are model-labelled from the threads. A report's keys, beside `cause` and `log`, are:

name    The known failure that states the cause. Without it, any known failure would be wrong.
says    What the answer must repeat from the log.
missed  `explain` does not recognise this one, and must not give another cause.
"""

import pytest

from tests.explain.logs import REPORTS, explain


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_a_report_gets_its_cause_or_none(report):
    found = explain(report["log"])
    assert found.name == (None if report.get("missed") else report.get("name"))
    assert report.get("says", "") in found.cause


@pytest.mark.parametrize("prefix", ["jaxlib> ", "#12 34.56 ", "2026-01-05T09:00:00.0000001Z "])
def test_a_prefix_on_every_line_changes_no_answer(prefix):
    for report in REPORTS.values():
        prefixed = "".join(prefix + line for line in report["log"].splitlines(keepends=True))
        assert explain(prefixed) == explain(report["log"])
