"""A visitor of the console that is no browser, and steps for one that is."""

import html
import re
from urllib.parse import urljoin

import httpx2
from playwright.sync_api import expect

from oncue import taskfile


class Visitor(httpx2.Client):
    def __init__(self, url):
        # The server may close an idle connection just as it is used again.
        super().__init__(base_url=url, trust_env=False, timeout=60, limits=httpx2.Limits(max_keepalive_connections=0))
        self.csrf = ""

    def sign_in(self, token):
        assert self.post("/sign-in", data={"token": token}).status_code == 303
        self.csrf = field(self.get("/agents"), "csrf")
        return self

    def send_form(self, path, **fields):
        return self.post(path, data={"csrf": self.csrf} | fields)

    def save(self, path, **fields):
        """Goes through the dry run, as a person must."""
        checked = self.send_form(path, step="check", **fields)
        assert checked.status_code == 200, words(checked)
        return self.send_form(path, step="save", checked=field(checked, "checked"), **fields)


def field(answer, name):
    """The value of a page's input or text area."""
    value = re.search(rf'name="{name}"[^>]*?(?: value="([^"]*)"|>\n([^<]*)</textarea>)', answer.text)
    return html.unescape(value[1] or value[2] or "")


def words(answer):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", answer.text)).split())


def token_of(cluster, user, role, project="*"):
    cluster.client.set_user(user, roles={project: role})
    return cluster.client.create_token(user=user).text


def defined(cluster, kind, name, project="default"):
    return taskfile.to_data(cluster.client.export(project=project)).get(kind, {}).get(name)


def press(scope, name):
    """Waits until the form has been answered, or has led to another page."""
    button = scope.get_by_role("button", name=name, exact=True)
    button.click()
    expect(button.page.locator("form[aria-busy]")).to_have_count(0)
    button.page.wait_for_load_state()


def follow(scope, name):
    """Waits for the new page's script too, which would miss what is typed before it has loaded."""
    link = scope.get_by_role("link", name=name, exact=True)
    address = urljoin(link.page.url, link.get_attribute("href"))
    link.click()
    link.page.wait_for_url(address)


def save(page):
    press(page, "Check with a dry run")
    press(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()


def fill(page, fields):
    for label, text in fields.items():
        box = page.get_by_label(label, exact=True).filter(visible=True)
        (box.select_option if box.evaluate("box => box.tagName") == "SELECT" else box.fill)(text)
