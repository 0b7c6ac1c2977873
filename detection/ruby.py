"""How Ruby projects are installed and tested."""

import re

from .folder import Folder

SETUP = "(bundle install --local --quiet || (bundle config set --local path vendor/bundle && bundle install))"
"""Gems that the machine has are used as they are. Otherwise all go into the worktree."""


def check(folder: Folder) -> str:
    if _holds(folder, "spec", "*_spec.rb"):
        rspec = "bundle exec rspec"
        return f"{rspec} && {_minitest(folder)}" if _minitest(folder) else rspec
    return _minitest(folder)


def _minitest(folder: Folder) -> str:
    if not _holds(folder, "test", "*_test.rb", "test_*.rb"):
        return ""
    if folder.has("bin/rails") and folder.has("config/application.rb"):
        return "bin/rails test"
    if re.search(r"TestTask|task\W+test\b", folder.text("Rakefile")):
        return "bundle exec rake test"
    return """bundle exec ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].each { |f| require "./#{f}" }'"""


def _holds(folder: Folder, name: str, *patterns: str) -> bool:
    files = (file for place in folder.at(name).walk() for file in place.files(*patterns))
    return any(file != "test_helper.rb" for file in files)
