"""Real Chromium, and a plain HTTP client for what a browser would not send."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.console import Visitor
from tests.support.waiting import program

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
PATIENCE = 60_000


# Playwright runs an event loop in this thread, which the asynchronous tests of other files cannot share.
@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*FLAGS.split(), "--disable-sync"])


@pytest.fixture
def open_page(browser):
    """Gives signed-in pages, and fails the test if one throws, breaks the security policy or asks another host."""
    contexts, faults = [], []

    def opened(cluster, token=None, **options):
        base = cluster.server.http_url
        contexts.append(browser.new_context(base_url=base, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
        page.goto(cluster.connect(token).sign_in_link())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(open_page, module_cluster):
    return open_page(module_cluster)


@pytest.fixture
def admin(module_cluster):
    with Visitor(module_cluster.server.http_url) as visitor:
        yield visitor.sign_in(module_cluster.token)
