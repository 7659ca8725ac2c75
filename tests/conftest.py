import pytest
from hypothesis import HealthCheck, settings

from benchmarks.freshness import stale_modules

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile("seeded")


def pytest_sessionstart():
    if stale := stale_modules():
        pytest.exit(f"The compiled core is older than its source ({stale}): run `make build`.", 1)
