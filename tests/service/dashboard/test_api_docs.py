from playwright.sync_api import expect


def test_the_docs_work_under_the_dashboards_policy_and_ask_no_other_site(serve, visit):
    service = serve("--no-worker", private="off")
    page = visit(service.url)
    policies = [page.goto(path).headers["content-security-policy"] for path in ("/", "/docs")]
    assert policies[0] == policies[1]
    page.get_by_text("/healthz").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
