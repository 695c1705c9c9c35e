from pathlib import Path

from playwright.sync_api import expect

from tests.support import answers as made
from tests.support.commands import cli
from torchbisect.service.dashboard.views.plots import bisection_plot

METRIC = r"cost (\S+)"


def heights(page):
    medians = page.locator(".plot .build line").evaluate_all("all => all.map(e => e.getBBox().y)")
    zero = page.locator(".plot line.tick").first.evaluate("e => e.getBBox().y")
    return [round((zero - y) / (zero - min(medians)), 2) for y in medians]


def test_a_bisection_from_the_form_shows_the_plot(releases, serve, visit):
    service = serve()
    service.add(releases("print('cost', VALUE)", [10, 20]))
    page = visit(service.url, signed_in=True)
    page.goto("/new/bisection?repro=repro&good=2.6&bad=2.7&until=release")
    page.get_by_label("Metric", exact=True).fill(METRIC)
    page.get_by_role("button", name="Bisect").click()
    expect(page.locator("h1 .status")).to_have_text("done")
    expect(page.locator(".plot .step text")).to_have_text("\N{MULTIPLICATION SIGN}2.00")
    expect(page.locator(".plot .build text")).to_have_text(["2.6.0", "2.7.0"])
    assert heights(page) == [0.5, 1]
    assert page.locator(".plot circle").count() >= 10


def test_a_plot_marks_each_step_of_a_bisection():
    builds = [made.build(version) for version in ("2.6.0", "2.7.0", "2.7.1")]
    for build, cost in zip(builds, [10, 20, 60], strict=True):
        build.values = [cost]
    steps = [made.change(*builds[:2], ratio=2), made.change(*builds[1:], ratio=3)]
    plot = bisection_plot(made.bisection(*steps, quantity="run time"))
    assert [column.name for column in plot.columns] == ["2.6.0", "2.7.0", "2.7.1"]
    assert [step.label[1:] for step in plot.steps] == ["2.00", "3.00"]


def test_the_exported_page_shows_the_diff_the_plot_and_a_cells_details(releases, visit):
    body = "print('<b>cost</b>', 'cost', VALUE); assert VALUE, 'it costs nothing'"
    path, file = releases(body, [10, 20, 0]), Path("out/grid.html").resolve()
    assert "is a folder" in cli("matrix", path, "--html", ".", status=2).stderr
    flags = ["--check", "auto", "--metric", METRIC, "--html", file]
    cli("matrix", path, "--torch", "all", *flags, status=1)
    page = visit(file.as_uri())
    expect(page.locator("h1")).to_contain_text("1 new failure. 2 differences from the baseline.")
    expect(page.locator(".diff .old")).to_have_text("-<b>cost</b> cost 10")
    expect(page.locator(".diff .new")).to_have_text("+<b>cost</b> cost 20")
    expect(page.locator(".plot .step text")).to_have_text("\N{MULTIPLICATION SIGN}2.00")
    assert heights(page) == [0.5, 1]

    expect(page.locator(".signature:visible")).to_have_count(0)
    page.get_by_title("fail A").click()
    expect(page.locator(".signature:visible")).to_contain_text("it costs nothing")
    expect(page.locator(":target h2:text('Log') + pre")).to_contain_text("cost 0")
