import pytest

from harness.browser import Visitor, chromium


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """`visit(home, path)` signs in on the way to a page. The test fails if any page then logs an error."""
    visitors = []

    def visit(home, path="/", username="admin", password=None, **options):
        visitor = Visitor(browser, home.api.url, **options)
        visitors.append(visitor)
        visitor.open(path)
        visitor.sign_in(username, password or home.admin_password)
        return visitor

    yield visit
    for visitor in visitors:
        visitor.close()
    assert [problem for visitor in visitors for problem in visitor.problems] == []
