"""A DBOS workflow of many steps, on SQLite in WAL mode, which is quicker than its default journal."""

import sqlite3
from contextlib import closing

from dbos import DBOS
from timing import PAYLOAD, report

with closing(sqlite3.connect("dbos.sqlite")) as database:
    database.execute("PRAGMA journal_mode = WAL")
DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.sqlite", "enable_otlp": False})


@DBOS.step()
def step(text):
    return text


@DBOS.workflow()
def steps(count):
    for _ in range(count):
        assert step(PAYLOAD) == PAYLOAD


DBOS.launch()
report("steps", steps)
DBOS.destroy()
