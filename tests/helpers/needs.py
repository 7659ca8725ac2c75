"""What a user's machine may lack, and CI must have."""

import os

import pytest


def skip_or_fail_in_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
