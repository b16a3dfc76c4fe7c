import pytest
from hypothesis import settings

from tests.older_packages import known_bugs

pytest.register_assert_rewrite("tests.harness")

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", r"ignore:::paddle\..*")


def pytest_collection_modifyitems(items):
    for reason, pattern in known_bugs().items():
        for item in items:
            if pattern.search(item.nodeid):
                item.add_marker(pytest.mark.skip(reason))
