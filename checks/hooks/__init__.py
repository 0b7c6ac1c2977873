"""Code that runs inside a project's own test runner, and so imports nothing of Callboard's.

A hook acts only while CALLBOARD_REPORTS names a folder, and takes that variable away, so that a runner which a test
starts is left alone. It switches off stopping at the first failure, and writes one report into the folder. Once the
report is written, and if failed tests are all that went wrong, it lets the runner exit with 0. The rest of `a && b` or
of a Makefile then runs, and any other exit code means a failure that no test accounts for.

If the folder holds `only.json`, the hook runs just the tests that it lists, as far as the runner can select them.
"""
