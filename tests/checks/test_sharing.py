"""Tasks that share one run of the check each get their own evidence, or none at all."""

import pytest

from callboard.bus.checks import Evidence

PYTEST = "python -m pytest -q"
BASE = {"price.py": "NET = 8\n", "test_price.py": "import price\ndef test_net():\n    assert price.NET == 8\n"}
TAX = {"tax.py": "RATE = 2\n", "test_tax.py": "def test_rate():\n    import tax\n    assert tax.RATE == 2\n"}
VAIN = {"fee.py": "FEE = 1\n", "test_fee.py": "def test_nothing():\n    pass\n"}


def test_each_task_has_the_tests_that_it_adds(node):
    node.begin(BASE, check=PYTEST)
    result = node.together(tax=TAX, fee=VAIN, note={"note.txt": "x"})
    assert result.passed
    assert result.evidence_by_task == {
        "tax": Evidence(added=("test_tax.py::test_rate",), fail_without=("test_tax.py::test_rate",)),
        "fee": Evidence(added=("test_fee.py::test_nothing",), fail_without=()),
        "note": Evidence(),
    }


@pytest.mark.parametrize(
    "other",
    [
        {"test_price.py": None},
        {"pytest.ini": "[pytest]\naddopts = -q\n"},
        {"test_tax.py": TAX["test_tax.py"] + "def test_more():\n    pass\n"},
    ],
    ids=["a test is gone", "the check is changed", "both add to one file"],
)
def test_what_may_be_either_tasks_doing_is_left_for_a_check_of_each(node, other):
    node.begin(BASE, check=PYTEST)
    result = node.together(tax=TAX, other=other)
    assert result.passed and not result.evidence_by_task
