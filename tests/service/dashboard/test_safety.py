"""Untrusted text is escaped, and requests from other sites are refused."""

import re
from html.parser import HTMLParser
from urllib.parse import quote
from xml.etree import ElementTree

import requests
from playwright.sync_api import expect

from tests.support.commands import cli
from tests.support.service import TOKEN
from tests.support.wheels import torch_wheel
from torchbisect import bisect

MARKUP = """"'><blink onclick=alert(1)>{{7*7}}&amp;[x](y)"""
CLOSERS = "</pre></textarea></title></style><script>alert(2)</script>"


class Parsed(HTMLParser):
    """A page's text, and the elements in it that only a stranger's text could have made."""

    def __init__(self, page):
        super().__init__()
        self.text, self.foreign = "", []
        self.feed(page)

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        is_script = tag == "script" and "src" not in attributes
        runs_code = "onclick" in attributes or attributes.get("href", "").startswith("javascript")
        if tag == "blink" or is_script or runs_code:
            self.foreign.append(self.get_starttag_text())


def test_markup_in_a_name_a_source_an_output_and_an_exception_stays_text(
    empty_index, script, serve, visit, tmp_path
):
    text = CLOSERS + MARKUP
    for version, body in [("2.7.1", "pass"), ("2.8.0", f'raise ValueError("""{text}""")')]:
        empty_index.add(torch_wheel(version, files={"torch/ops.py": f"def op():\n    {body}\n"}))
    body = f'print("""{text}""")\nfrom torch.ops import op\nop()'
    path = script(body, MARKUP, options='issue = "javascript:alert(3)"')
    cli("matrix", path, "--torch", "2.7,2.8", "--html", tmp_path / "grid.html", status=1)
    answer = bisect(path, good="2.7", bad="2.8", steady=True)
    service = serve()
    job = service.begin("matrix-runs", repros=[MARKUP], torch="2.7,2.8")
    old, new = (cell["result_id"] for cell in service.outcome(job)["cells"])
    name = quote(MARKUP, safe="")

    def check(page, *shown):
        parsed = Parsed(page)
        assert [each for each in shown if each not in parsed.text] == []
        assert parsed.foreign == []

    for url in [
        "/",
        f"/?q={name}",
        f"/repros/{name}",
        f"/results/{new}",
        f"/results/{old}/compare/{new}",
        f"/bisections/{answer.id}",
        f"/{job}",
        f"/new/repro?name={name}&replace=on",
    ]:
        check(service.get(url), text)
    for url in ("/repros", "/jobs"):
        check(service.get(url), MARKUP)
    escaped = r"\<blink onclick=alert(1)\>{{7\*7}}\&amp;\[x\](y)"
    check(service.get(f"/repros/{name}"), "javascript:alert(3)", escaped)
    check(service.ask("GET", f"/repros/{name}x", status=404), f"no repro is named {MARKUP}x")
    check((tmp_path / "grid.html").read_text(), text)

    page = visit(service.url, signed_in=True)
    page.goto(f"/new/repro?name={name}&replace=on")
    expect(page.get_by_label("Name", exact=True)).to_have_value(MARKUP)
    expect(page.locator("main")).to_contain_text(text)
    badge = ElementTree.fromstring(service.get(f"/repros/{name}/badge.svg"))
    assert [each.text for each in badge.findall(".//{*}text")] == [
        f"{MARKUP[:39]}…",
        "fails on torch 2.8.0",
    ]


def test_a_cookie_works_only_from_our_own_pages(index, serve, script):
    service, session = serve("--no-worker", private="on"), requests.Session()
    service.add(script())
    ours = {"Origin": service.url}

    def ask(method, path, headers=None, **fields):
        url = service.url + path
        return session.request(method, url, data=fields, headers=headers, allow_redirects=False)

    writes = ["/new/repro", "/new/matrix", "/new/bisection", "/bisections/1/cancel"]
    reads = ["/", "/stamp", "/jobs", "/repros/repro", "/repros/repro/badge.svg"]
    for cookie in ("", "signed-in.a.b", "é"):
        headers = ours | {"Cookie": f"torchbisect={cookie}"}
        assert {ask("POST", path, headers).status_code for path in writes} == {401}
        assert {ask("GET", path, headers).status_code for path in reads} == {401}
    assert ask("GET", "/static/base.css").status_code == 200

    link = re.search(r"/sign-in\?code=\S+", service.log.read_text())[0]
    assert "set-cookie" in ask("GET", link).headers
    session.cookies.clear()
    assert "set-cookie" not in ask("GET", link).headers
    for following in ("//example.org", "/\\example.org", "https://example.org", "/\r\na: b"):
        answer = ask("POST", "/sign-in", ours, token=TOKEN, following=following)
        assert answer.headers["Location"] == "/"
    cookie = answer.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert TOKEN not in cookie
    assert {ask("GET", path).status_code for path in reads} == {200}
    policy = ask("GET", "/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy

    for headers in [
        {},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        ours | {"Sec-Fetch-Site": "same-site"},
    ]:
        assert {ask("POST", path, headers).status_code for path in writes} == {403}
    assert ask("POST", "/api/v1/matrix-runs", ours).status_code == 401
    assert service.get("matrix-runs")["items"] == []
    assert ask("POST", "/new/matrix", ours).status_code == 303
    ask("POST", "/sign-out", ours)
    assert ask("GET", "/").status_code == 401
