"""What a user does on the page."""

from urllib.parse import parse_qs

from bench.browsing import SETTLED


def settle(page):
    """Lets the page draw a frame, in which it starts what it has to ask, and waits for the answers."""
    page.evaluate("new Promise(requestAnimationFrame)")
    page.wait_for_function(SETTLED)


def visit(page, url):
    page.goto(url)
    settle(page)


def state(page):
    return parse_qs(page.evaluate("location.hash").partition("?")[2])


def part(page, name):
    return page.get_by_role("region", name=name, exact=True)


def cells(region):
    """The texts of a table's rows, once it shows them all."""
    settle(region.page)
    for button in region.get_by_role("button", name="Show all").all():
        button.click()
    return region.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(it => it.textContent))"
    )


def figure(page, name):
    """A chart with its title and remarks."""
    return page.locator(".chart", has=chart(page, name))


def enter(page, name, text):
    field = page.locator(f"input[name={name}]")
    field.fill(text)
    field.press("Enter")


def chart(page, name):
    return page.get_by_label(f"Chart of {name}", exact=True)


def drawn(page, name):
    """The x and y of each line."""
    settle(page)
    return chart(page, name).evaluate("plot => plot.data.map(line => [line.x, line.y])")


def position(page, name, x, y):
    """Where a point of a chart is on the screen."""
    plot = chart(page, name)
    plot.scroll_into_view_if_needed()
    box = plot.locator(".nsewdrag").bounding_box()
    (left, right), (low, high) = plot.evaluate(
        "({ _fullLayout: layout }) => [layout.xaxis.range, layout.yaxis.range]"
    )
    return box["x"] + box["width"] * (x - left) / (right - left), box["y"] + box["height"] * (high - y) / (
        high - low
    )


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
