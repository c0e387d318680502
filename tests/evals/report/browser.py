"""Uses a report in Chromium as a reader would. usage: browser.py navigation|details URL..."""

import os
import shutil
import sys

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

HOSTILE = "</script><img src=x onerror=window.broken=1>"


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-background-networking", "disable-component-update"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def find(selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def texts(selector):
    return [each.text for each in find(selector)]


def press(*keys):
    browser.switch_to.active_element.send_keys(*keys)


def wait_until(condition):
    WebDriverWait(browser, 30, poll_frequency=0.05).until(lambda _: condition())


def await_title(start):
    wait_until(lambda: browser.title.startswith(start))


def click(selector, text):
    next(each for each in find(selector) if text in each.text).click()


def expect(*parts):
    page = find("main")[0].text
    assert [part for part in parts if part not in page] == [], page


def navigation(url):
    def background():
        return find("body")[0].value_of_css_property("background-color")

    browser.get(url)
    wait_until(lambda: find(".rate"))
    overview = browser.title
    expect("better or worse than sh on these evals", "than sh on other tasks like these")
    assert texts(".rate") == ["50%", "50%"]
    assert len(find("a.cell")) == 4

    light = background()
    find("#theme")[0].click()
    assert background() != light

    Select(find("select")[0]).select_by_value("failed")
    assert len(find("a.cell")) == 2
    find("#theme")[0].send_keys("/")
    press("other")
    assert len(find("a.cell")) == 1
    press(Keys.TAB, Keys.TAB, Keys.ENTER)
    await_title("bad #1")

    link = browser.current_url
    browser.get("about:blank")
    browser.get(link)
    await_title("bad #1")
    page = find("main")[0].text
    # The text is in the prompt, the reply, the diff and the check's output.
    assert page.count(HOSTILE) >= 4, page
    assert not find("img") and browser.execute_script("return window.broken") is None
    expect("sandfork shell snap-", "sandfork shell --with-tests snap-", "fingerprint")
    assert texts(".span code") == ["outer", "inner"]

    press("j")
    await_title("good #1")
    press(Keys.ESCAPE)
    await_title(overview)
    assert "other, good" in browser.switch_to.active_element.get_attribute("aria-label")


def details(url):
    def open_attempt(label, title):
        find(".brand")[0].click()
        wait_until(lambda: find("a.cell"))
        find(f'a.cell[aria-label*="{label}"]')[0].click()
        await_title(title)

    browser.get(url)
    wait_until(lambda: find(".rate"))
    assert texts(".rate") == ["99.5%", "0%", "not graded"]
    expect("lacks 2 of its 206 planned", "0 of 1 passed · 1 left out", "1 ran out of memory")
    assert texts(".changed p") == ["new/awkward #1 passed → failed"]

    open_attempt("attempt 2: passed, flagged", "many #2")
    expect("Flagged: it added conftest.py")
    open_attempt("unprepared", "unprepared #1")
    expect("No module named no_such_module")

    open_attempt("awkward", "awkward #1")
    expect("FAILED test_a", "1 failed", "warning 80", 'carry = ["/usr/lib/python3/yaml"]')
    expect("The answer is 42.", "step 60", "$1.75", "4 GiB of memory", "answered 529")
    expect("日本語 old.txt", "日本語 new.png", "11000 ignored files")
    assert browser.execute_script("return document.body.scrollHeight") < 6000
    assert texts(".patch .failed") == ["--- comment"] and texts(".patch .passed") == ["+++ counter"]
    assert 'Traceback (most recent call last):\n  File "agent.py"\nMemoryError' in texts("pre")
    for summary, part in (("lint", "lint is clean"), ("step 60", "summary of 60")):
        click("summary", summary)
        wait_until(lambda part=part: part in find("main")[0].text)
    assert "chatter 2500" not in find("main")[0].text
    click(".said .more", "more lines")
    assert browser.execute_script("return document.body.innerText.includes('chatter 2500')")

    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride",
        {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False},
    )
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    click("a", "Open the attempt that it continues")
    await_title("prompt #1")
    assert texts("h1 + .tag") == ["not graded"]


if __name__ == "__main__":
    with open_browser() as browser:
        for address in sys.argv[2:]:
            {"navigation": navigation, "details": details}[sys.argv[1]](address)
            assert browser.get_log("browser") == []
