"""An order reads the user's checkout once, however many runs it concerns."""

import cProfile
from collections import Counter

from callboard.actors.hub.item_orders import ItemOrders
from callboard.bus.backlog import AttachBacklog
from callboard.bus.messages import Grant
from callboard.bus.requests import StartRun
from callboard.bus.work import Flags
from support.project import until


def carried_out(project, order):
    """What the order posts, and how often it called each function."""
    orders = ItemOrders("orders", {}, project.places, print)
    with cProfile.Profile() as profile:
        posts = orders.do(order)
    orders.reader.close()
    calls = Counter()
    for entry in profile.getstats():
        calls[getattr(entry.code, "co_qualname", "")] += entry.callcount
    return posts, calls


def test_the_checkout_is_read_once_for_a_new_run_and_once_for_all_of_a_backlogs_runs(project):
    project.script({"work": {"wait": "go"}})
    backlog = project.client().backlog
    backlog.add("Add a", "Add b", agent="backend-dev")
    backlog.run()
    until(lambda: len(project.turns("work")) == 2)

    _, calls = carried_out(project, StartRun(flags=Flags(), request="Add c", agent="backend-dev", env=project.env))
    assert [calls[name] for name in ("detect", "load_settings", "read_copies")] == [1, 1, 1]

    posts, calls = carried_out(project, AttachBacklog(env=project.env))
    assert [calls[name] for name in ("load_settings", "read_copies")] == [1, 1]
    assert {post.message.run for post in posts if isinstance(post.message, Grant)} > {i.run for i in backlog.list()}
    backlog.stop()
