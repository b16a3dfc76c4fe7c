import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.harness")

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", r"ignore:::paddle\..*")
