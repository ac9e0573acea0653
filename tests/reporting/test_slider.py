"""The slider over a trajectory's steps, in a real browser that reaches no host."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from ardiff.reporting.figures.trajectories import trajectory_figures
from ardiff.reporting.layout.document import Section
from ardiff.reporting.layout.pages import render
from ardiff.results.scores import Results
from reporting.planted import Planted, combined

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slider")]

HOSTILE = "</script><img src=x onerror=document.title=1> &amp; 中文 " + "W" * 90
_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # where Chromium's sandbox does not start
    for flag in _FLAGS + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def page_of(run, folder):
    figures = [figure for key in run.datasets for figure in trajectory_figures("data", run, key)]
    (folder / "index.html").write_text(render(run, [Section("Models", [], figures)])["index.html"], "utf-8")
    return folder / "index.html"


@pytest.fixture(scope="module")
def run():
    """GENIE takes steps 0 to 20 too, and the third model 1 to 5."""
    planted = Planted(text=HOSTILE).model("ardiff").model("genie").model("cmlm")
    *_, short = planted.trajectory("ardiff").trajectory("genie").trajectory("cmlm").trajectories
    cut = {"steps": [1, 2, 3, 4, 5], "tokens": short.tokens[::5], "logits": [[0.0] * 99] * 5}
    planted.trajectories[-1] = short.model_copy(update=cut)
    return combined(planted)


@pytest.fixture(scope="module")
def page(run, tmp_path_factory):
    return page_of(run, tmp_path_factory.mktemp("page"))


def visit(browser, page, width=1280, scripts=True):
    screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    browser.get(page.as_uri())
    return browser.find_element(By.CLASS_NAME, "slider")


def seen(slider):
    """Each model's visible text, without its spaces."""
    return ["".join(model.text.split()) for model in slider.find_elements(By.CLASS_NAME, "model")]


def expected(run, step):
    texts = []
    for label, path in zip(
        ["AR-Diffusion (full canvas)", "GENIE (full canvas)", "CMLM"], run.trajectories, strict=True
    ):
        own = min(step, path.steps[-1])
        text = (
            f"step {own} of {path.steps[-1]}" + "".join(path.tokens[path.steps.index(own)])
            if own in path.steps
            else ""
        )
        texts.append("".join((label + text).split()))
    return texts


@pytest.mark.parametrize("width", [1280, 320])
def test_keys_and_the_mouse_move_every_model_to_the_same_step(browser, page, run, width):
    slider = visit(browser, page, width)
    control, height = slider.find_element(By.TAG_NAME, "input"), slider.size["height"]
    ActionChains(browser).send_keys(Keys.TAB * 2).perform()  # the contents come first
    assert browser.switch_to.active_element == control and control.accessible_name.strip() == "Step"
    for keys, step in [("", 10), (Keys.HOME, 0), (Keys.RIGHT * 3, 3), (Keys.END, 20), (Keys.LEFT, 19)]:
        ActionChains(browser).send_keys(keys).perform()
        assert seen(slider) == expected(run, step) and slider.size["height"] == height
        assert control.get_attribute("aria-valuetext") == f"step {step}"
    ActionChains(browser).drag_and_drop_by_offset(control, -control.size["width"] // 2 + 2, 0).perform()
    assert seen(slider) == expected(run, 0)
    first, second, _ = (model.location for model in slider.find_elements(By.CLASS_NAME, "model"))
    assert (first["y"] == second["y"], first["x"] == second["x"]) == (width > 1000, width < 1000)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_users_text_stays_text_and_nothing_is_fetched(browser, page):
    slider = visit(browser, page)
    assert slider.text.count(HOSTILE) >= 2 and not slider.find_elements(By.TAG_NAME, "img")
    assert browser.title.startswith("AR-Diffusion report") and browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_without_javascript_the_last_steps_and_the_figures_remain(browser, page, run):
    slider = visit(browser, page, scripts=False)
    assert seen(slider) == expected(run, 20) and not slider.find_element(By.TAG_NAME, "input").is_displayed()
    assert [image.is_displayed() for image in browser.find_elements(By.TAG_NAME, "img")] == [True] * 3


def test_the_first_releases_trajectories_slide_too(browser, tmp_path):
    stored = Results.read(Path(__file__).parents[1] / "released/ce92603/scores")
    path = stored.trajectories[0]
    slider = visit(browser, page_of(stored.model_copy(update={"trajectories": [path]}), tmp_path))
    for key, row in [(Keys.HOME, 0), (Keys.END, -1)]:
        slider.find_element(By.TAG_NAME, "input").send_keys(key)
        text = f"step {path.steps[row]} of {path.steps[-1]}" + "".join(path.tokens[row])
        assert seen(slider)[0].endswith("".join(text.split()))
