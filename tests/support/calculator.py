"""A small pytest project."""

CALC = """def add(a, b):
    return a + b


def half(number):
    if number % 2:
        raise ValueError
    return number // 2
"""
SUITE = """import pytest

import calc


def test_add():
    assert calc.add(1, 2) == 3


def test_odd():
    with pytest.raises(ValueError):
        calc.half(3)
"""
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"


def calculator(scratch, more=None, **config):
    files = {"calc.py": CALC, "tests/test_calc.py": SUITE} | (more or {})
    return scratch.repo(files, **{"validate": [PYTEST]} | config)
