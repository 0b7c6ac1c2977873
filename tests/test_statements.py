"""One value of a settings file changes, and every comment stays where it was."""

import pytest

from callboard.config.statements import with_value

BUDGET = ("areas", "dev", "budget_usd")
CASES = [
    ("[areas.dev]\na = 1\n\n# On QA\n[areas.qa]\n", 2, "[areas.dev]\na = 1\nbudget_usd = 2\n\n# On QA\n[areas.qa]\n"),
    ("[areas.dev]\n# On QA\n[areas.qa]\n", 2, "[areas.dev]\nbudget_usd = 2\n# On QA\n[areas.qa]\n"),
    ("[areas.dev]\nbudget_usd = 1  # agreed\n", 2, "[areas.dev]\nbudget_usd = 2  # agreed\n"),
    ("[areas.dev]\nBudget_USD = 1  # agreed\nb = 1\n", None, "[areas.dev]\n# agreed\nb = 1\n"),
    ("areas.dev.a = 1  # one\nb = 1", 2, "areas.dev.a = 1  # one\nareas.dev.budget_usd = 2\nb = 1\n"),
    ("[areas]\ndev.budget_usd = 1 # one\ndev.a = 1\n", None, "[areas]\n# one\ndev.a = 1\n"),
    ("[areas]\ndev.budget_usd = 1 # one\n", 2, "[areas]\ndev.budget_usd = 2 # one\n"),
    ("Areas.qa.a = 1\n", 2, "Areas.qa.a = 1\n\n[Areas.dev]\nbudget_usd = 2\n"),
    ("[areas]\ndev = {}  # one\n", 2, "[areas]\ndev = {budget_usd = 2}  # one\n"),
    ("areas = {qa = {a = 1}}\n", None, "areas = {qa = {a = 1}}\n"),
    ('b = """\n[areas.dev]\n"""\n', 2, 'b = """\n[areas.dev]\n"""\n\n[areas.dev]\nbudget_usd = 2\n'),
    ("", 2, "[areas.dev]\nbudget_usd = 2\n"),
    ("# mine", None, "# mine"),
]


@pytest.mark.parametrize(("before", "value", "after"), CASES)
def test_only_the_statement_with_the_value_changes(before, value, after):
    assert with_value(before, BUDGET, value) == after


def test_a_top_level_key_stays_out_of_the_tables():
    text = "b = 1\n# On limits\n[limits]\n"
    assert with_value(text, ("allow",), ["make"]) == 'b = 1\nallow = ["make"]\n# On limits\n[limits]\n'
