"""The pages in headless Chromium."""

import os
import shutil

import cv2
import numpy as np
import pytest

from vessel_monai import report
from vessel_monai.metrics import score_pair

webdriver = pytest.importorskip("selenium.webdriver")
CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [
        "--headless",
        "--window-size=1500,1000",
        "--disable-sync",
        *QUIET.split(),
        *["--no-sandbox"] * is_root,
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, fragment=""):
        self.driver.get(path.as_uri() + fragment)

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
        return self.driver.execute_script(script, selector)

    def press(self, key):
        webdriver.ActionChains(self.driver).send_keys(key).perform()

    def picture(self):
        """The viewer's pixels, as blue, green and red."""
        return cv2.imdecode(np.frombuffer(self["#picture"].screenshot_as_png, np.uint8), cv2.IMREAD_COLOR).astype(int)


@pytest.fixture
def page(chromium):
    yield Page(chromium)
    # The page's policy makes any request an error here, as is any fault in its script.
    assert chromium.get_log("browser") == []


def test_a_cine_has_layers_a_slider_and_its_candidate(page, tmp_path, save, cine):
    name = save("<b>run & 'é'", cine["result"], report.draw_case(cine).card)
    page.open(report.write_report(tmp_path, [name], {}))
    assert page["#case h2"].text == name
    assert page["#frame"].text.startswith("Frame 3 ")
    assert page[".mark text"].text == f"{cine['result']['max_stenosis_percent']:.0f}%"
    assert "(mm)" in page["#profile h3"].text

    page.press(webdriver.Keys.LEFT)
    assert page["#frame"].text.startswith("Frame 2 ")
    assert not page[".mark"].is_displayed()
    picture = page.picture()
    tinted = np.flatnonzero((picture[5:-5, 5:-5, 0] > picture[5:-5, 5:-5, 2] + 60).any(axis=0))
    assert tinted.max() / picture.shape[1] == pytest.approx(100 / 200, abs=0.03)
    page["input[name=Vessels]"].click()
    assert np.ptp(page.picture()[5:-5, 5:-5], axis=2).max() < 10


def test_a_map_chooses_the_b_scan(page, tmp_path, save, volume):
    page.open(report.write_report(tmp_path, [save("eye", volume["result"], report.draw_case(volume).card)], {}))
    assert page["#frame"].text.startswith("B-scan 15 ")
    assert page.texts(".map text")[:4] == ["top", "temporal", "bottom", "nasal"]
    up = -round(page[".map"].size["height"] * 9.5 / 30)
    webdriver.ActionChains(page.driver).move_to_element_with_offset(page[".map"], 0, up).click().perform()
    assert page["#frame"].text.startswith("B-scan 5 ")


def test_a_thousand_cases_sort_and_filter(page, tmp_path, save, cine):
    card = report.draw_case(cine).card.splitlines()[0] + b"\n[]"
    names = [save(f"case {n}", {"vessel_fraction": n * 7 % 1000 / 10}, card) for n in range(1000)]
    page.open(report.write_report(tmp_path, [*names, "lost"], {"lost": "the file is empty"}), "#case 500")
    assert page["#case h2"].text == "case 500"
    assert page.texts(".name")[:2] == ["lost", "case 0"]
    for largest_first, expected in ((False, ["case 0", "case 143"]), (True, ["case 857", "case 714"])):
        page["#cases th:nth-child(3)"].click()
        order = page.texts(".name")
        assert (order[:2], order[-1], len(order)) == (expected, "lost", 1001), largest_first
    page["#filter"].send_keys("CASE 98")
    assert len(page.texts("#cases tbody tr:not([hidden])")) == 11
    page.press(webdriver.Keys.DOWN)
    assert page["#case h2"].text.startswith("case 98")
    assert page["#picture"].is_displayed()


def test_an_evaluation_shows_the_worst_case_in_error_colours(page, tmp_path):
    label = np.zeros((90, 60), bool)
    label[30:60] = True
    with report.EvaluationReport() as evaluation:
        for name, shift in (("good", 1), ("poor", 15)):
            prediction = np.roll(label, shift, axis=0)
            evaluation.add(name, score_pair(prediction, label), prediction, label)
        page.open(evaluation.write(tmp_path / "evaluation.html", {"dice": 0.73}, {"dice": 0.23}, {}))
    assert page.texts(".name") == ["poor", "good"]
    assert "0.730 ± 0.230" in page["#summary"].text
    row = page.picture()[100]
    missed, correct, false = (row[round(len(row) * column / 90)] for column in (37, 52, 67))
    assert (missed.argmax(), false.argmax()) == (0, 2)
    assert np.ptp(correct) < 20 < correct.min()
