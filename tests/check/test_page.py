"""The HTML report, in a real browser."""

import os
import shutil

import pytest
from check_runs import line

from oarlock.check.outcome import Outcome, Verdict
from oarlock.check.reports.groups import Tally
from oarlock.check.reports.page import MAX_SCRIPT_BYTES, Page
from oarlock.check.reports.triage import Scripts, Triage
from oarlock.check.reproducers import Reproduction
from oarlock.check.runner import Identity
from oarlock.check.settings import Settings

HOSTILE = "</script><!--<img src=x onerror=alert(1)><script>alert(2)</script> $data &amp; 雪"
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        stop = pytest.fail if os.getenv("OARLOCK_REQUIRE_BROWSER") else pytest.skip
        stop("there is no chromium on PATH")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=OFFLINE) as b,
    ):
        yield b


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report on some outcomes. It must fetch nothing, and cause no error or alert."""
    events, path = [], tmp_path / "report.html"

    def investigate(outcome, _):
        padding = "#" * MAX_SCRIPT_BYTES if outcome.cause == "huge" else ""
        script = "" if outcome.cause == "flaky" else f"print({outcome.cause!r})\n{padding}"
        return Reproduction(outcome.case, outcome.detail, script, "it did not happen again")

    def opened(outcomes, origin="/lib/paddle"):
        tally = Tally()
        triage = Triage(tally, Scripts(investigate, Settings(), str(tmp_path / "scripts"), 1))
        for outcome in outcomes:
            triage.add(outcome)
        triage.finish()
        identities = {"subject": Identity("paddle", "3.3.1", origin, False, "")}
        Page(str(path), tally, Settings(), identities).finish()
        tab.goto(path.as_uri())
        return tab

    with browser.new_page() as tab:
        for event in ("pageerror", "console", "dialog"):
            tab.on(event, lambda each: events.append(str(each)))
        tab.on("request", lambda each: events.append(each.url))
        yield opened
    assert set(events) == {path.as_uri()}


def outcome(name, verdict, cause="", size=2):
    return Outcome(line(name, [size]), verdict, f"paddle.{name}", cause, "", "cases.txt", size)


def texts(tab, selector):
    return tab.locator(selector).all_text_contents()


def test_the_map_and_the_filters_lead_to_a_reproducer(show):
    tab = show(
        [
            *[outcome("abs", Verdict.PASS)] * 1200,
            outcome("exp", Verdict.PASS),
            *(outcome("exp", Verdict.SUBJECT_WRONG, "wrong values", size) for size in (9, 4)),
            outcome("exp", Verdict.UNSUPPORTED, "no float16"),
            outcome("sin", Verdict.CRASH, "huge", 77),
            outcome("tan", Verdict.ERROR, "flaky"),
        ]
    )
    rows, causes = "#map tbody th", ".cause .why"

    assert tab.text_content("#headline") == "4 findings from 3 causes, in 1,206 cases"
    assert texts(tab, rows) == ["sin", "exp", "tan", "abs"]
    assert texts(tab, "#map thead span") == [
        "crash",
        "subject-wrong",
        "error",
        "unsupported",
        "pass",
    ]
    assert texts(tab, "#map tbody tr:nth-child(2) td") == ["", "2", "", "1", "1"]

    tab.get_by_label("Findings only").check()
    assert texts(tab, causes) == ["huge", "wrong values", "flaky"]
    tab.click("#verdicts [data-verdict=error]")
    tab.get_by_text("No script: it did not happen again.").wait_for()
    assert texts(tab, rows) == ["tan"]
    tab.click("#clear")
    tab.fill("#search", "TENSOR [77]")
    tab.get_by_text("does not fit in this page").wait_for()
    assert (texts(tab, rows), texts(tab, causes)) == (["sin"], ["huge"])
    tab.click("#clear")
    tab.get_by_label("paddle.exp", exact=True).click()
    assert texts(tab, causes) == ["wrong values", "no float16"]

    tab.get_by_label("paddle.exp: subject-wrong, 2 of 4 cases").click()
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Save exp_subject_wrong").click()
    assert download.value.path().read_text() == "print('wrong values')\n"
    assert texts(tab, ".cause pre")[:2] == [line("exp", [4]), "print('wrong values')\n"]


def test_text_from_a_run_stays_text(show):
    case = line("einsum", f'"{HOSTILE}"')
    fields = dict.fromkeys(["api", "cause", "detail", "file", "sweep"], HOSTILE)

    tab = show([Outcome(case, Verdict.CRASH, **fields)], origin=HOSTILE)

    tab.locator(".script").wait_for()
    assert tab.locator("img").count() == 0 and tab.locator("script").count() == 2
    for selector in ("#map tbody th", "#facts dd", ".api", ".why", ".place", "pre", ".script"):
        assert HOSTILE in texts(tab, selector)[0]


def test_a_long_run_is_shown_a_part_at_a_time_and_fits_a_phone(show):
    tab = show([outcome(f"f{number}" * 9, Verdict.UNSUPPORTED, "none") for number in range(250)])
    tab.set_viewport_size({"width": 360, "height": 700})

    assert tab.text_content("#headline") == "No findings in 250 cases"
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    for items, more in [("#map tbody tr", "#more-apis"), (".cause", "#more-causes")]:
        assert tab.locator(items).count() == 200
        tab.click(more)
        assert tab.locator(items).count() == 250 and tab.is_hidden(more)
