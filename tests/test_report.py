"""The report, in a real browser."""

from dataclasses import replace

import polars as pl
import pytest
from pages import misfits_of
from playwright.sync_api import expect

import nextlesson as nl

MARKUP = "</script><b id='made'>&amp; {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def opened(browser, academy_data, tmp_path_factory):
    data = replace(academy_data, items=academy_data.items.with_columns(pl.col("title") + f" {MARKUP}"))
    path = tmp_path_factory.mktemp("report") / "report.html"
    nl.evaluate(data, ["deep-sequence", "svd"], protocol="prefixes").write_report(path)
    with browser.new_page(offline=True) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        yield page, requests, errors


def test_it_opens_offline_with_the_verdict_first(opened):
    page, requests, errors = opened
    assert (len(requests), errors) == (1, [])
    expect(page.locator("h1 + section")).to_contain_text('The lists from deep-sequence beat "most popular".')
    expect(page.locator("#verdict")).to_contain_text("they flatter")
    expect(page.locator("#comparison tbody tr")).to_have_count(3)
    expect(page.locator("#slices")).to_contain_text("job: analyst")
    expect(page.locator(".curve .stop")).to_have_count(1)


def test_the_map_finds_an_item_and_its_neighbours(opened):
    page = opened[0]
    page.get_by_label("Search titles").fill("sql joins")
    page.locator("#found button").click()
    expect(page.locator("#picked")).to_contain_text(f"Nearest to “SQL Joins {MARKUP}")
    expect(page.locator("#found button")).to_have_count(6)
    expect(page.locator("#map .lit")).to_have_count(6)


@pytest.mark.parametrize("width", [360, 1280])
def test_it_fits_its_window(opened, width):
    opened[0].set_viewport_size({"width": width, "height": 800})
    assert misfits_of(opened[0]) == []


def test_titles_stay_text_and_learners_stay_unnamed(opened):
    page = opened[0]
    expect(page.locator("#samples")).to_contain_text(MARKUP)
    expect(page.locator("#made")).to_have_count(0)
    assert "learner-" not in page.content()
