"""Draws the README's picture of the mails: python -m tests.support.gallery"""

import html
import shutil

from playwright.sync_api import sync_playwright

from tests.support.needs import ROOT
from tests.support.planning import example, plan_sample

SHOWN = [("receipt", "light"), ("dunning", "dark"), ("refund", "light")]


def main():
    project, frames = example(SUPPORT_EMAIL="support@acme.example"), []
    for route, scheme in SHOWN:
        # A frame follows the browser's colour scheme, so the media query is decided here.
        query = "all" if scheme == "dark" else "print"
        mail = plan_sample(project, route).email.html.replace("(prefers-color-scheme:dark)", query)
        style = "width:375px;height:712px;border:1px solid #d4d4d8;border-radius:18px"
        frames.append(f'<iframe scrolling="no" style="{style}" srcdoc="{html.escape(mail)}"></iframe>')
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(f'<main style="display:inline-flex;gap:20px">{"".join(frames)}</main>')
        page.locator("main").screenshot(path=ROOT / "docs/images/mails.png", omit_background=True)


if __name__ == "__main__":
    main()
