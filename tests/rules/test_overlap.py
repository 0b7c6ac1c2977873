import pytest

from callboard.rules.overlap import overlap


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("api/**", "api/orders.py", True),
        ("api/", "./api/v1/orders.py", True),
        ("api", "api/*.py", True),
        ("**/*.py", "setup.py", True),
        ("src/*", "src/models/**", True),
        ("api/**", "web/**", False),
        ("*.py", "*.md", False),
        ("api", "apiary.py", False),
    ],
)
def test_patterns_overlap_when_they_may_name_one_file(one, other, meet):
    assert overlap((one,), (other,)) == overlap((other,), (one,)) == meet
