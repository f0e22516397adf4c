"""A morning in Firefox. Playwright drives only its own build of it, so this uses Selenium."""

import pytest
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.waiting import program


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        driver.set_window_size(1280, 900)
        yield driver


def shown(firefox, selector, text=""):
    """Waits for an element with this text, on a page whose script has loaded."""

    def find(_):
        loaded = firefox.execute_script("return document.readyState") == "complete"
        return loaded and next((it for it in firefox.find_elements(By.CSS_SELECTOR, selector) if text in it.text), None)

    passing = (NoSuchElementException, StaleElementReferenceException)
    return WebDriverWait(firefox, 60, 0.1, passing).until(find, f"no {selector} says {text!r}")


def test_a_chain_is_followed_approved_and_read_and_a_trigger_is_added(firefox, cluster):
    cluster.apply(r"""
        tasks:
          build: {run: 'until test -e go; do sleep 0.05; done'}
          ship: {run: 'printf "10%%\r\033[32mdone\033[0m\n"', approval: true, triggers: [{after: build}]}
    """)
    first = cluster.client.run("build")
    firefox.get(cluster.client.sign_in_link())
    firefox.get(f"{cluster.server.http_url}/chains/{first.id}")
    shown(firefox, ".node.running", "build")
    (cluster.work / "go").touch()
    shown(firefox, "button", "Approve").click()
    shown(firefox, "[role=status]", "Approved")
    box = shown(firefox, ".node.completed", "ship")
    assert box.find_element(By.CSS_SELECTOR, "circle").value_of_css_property("fill") == "rgb(18, 121, 74)"
    box.find_element(By.CSS_SELECTOR, "text").click()
    assert shown(firefox, "#output", "done").text == "done"

    firefox.get(f"{cluster.server.http_url}/tasks/build/trigger")
    shown(firefox, "#field-at").send_keys("7:15")
    shown(firefox, "#preview", "Every day at 07:15")
    shown(firefox, "button", "Check with a dry run").click()
    shown(firefox, "#review button", "Save").click()
    shown(firefox, ".triggers", "Every day at 07:15")
