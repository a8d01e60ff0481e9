"""Plays an operator at the console, in a Playwright page."""

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"


def token_of(who):
    return f"secret-of-{who}"


class Console:
    """`faults` gathers script errors, breaches of the page's policy and requests to elsewhere."""

    def __init__(self, page, server):
        self.page = page
        self.view = page.locator(".view")
        self.dialog = page.get_by_role("dialog")
        self.faults = []

        def note_message(message):
            if message.type == "error" and "Failed to load resource" not in message.text:
                self.faults.append(message.text)

        def note_request(request):
            if not request.url.startswith((f"{server.url}/", "data:")):
                self.faults.append(request.url)

        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", note_message)
        page.on("request", note_request)
        page.goto(f"{server.url}/console")

    def offer(self, token):
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")

    def sign_in(self, token):
        self.offer(token)
        self.wait()

    def wait(self):
        expect(self.view).to_have_attribute("aria-busy", "false")

    def go(self, path):
        self.page.evaluate("path => { location.hash = `#/${path}` }", path)
        self.wait()

    def search(self, text):
        self.page.get_by_role("searchbox").fill(text)
        self.page.keyboard.press("Enter")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def row(self, text):
        return self.view.get_by_role("row").filter(has_text=text)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def act(self, name, why, within=None, preview=None, **fields):
        """Goes through an action's dialog. `preview` is what its dry run must show."""
        self.press(name, within)
        for field, value in fields.items():
            control = self.dialog.locator(f"[name={field}]")
            (control.select_option if field == "keep" else control.fill)(value)
        self.dialog.get_by_label("Why").fill(why)
        if preview:
            self.press("Preview")
            expect(self.dialog.locator(".preview")).to_contain_text(preview)
        self.press("Confirm")
        expect(self.dialog).to_have_count(0)
