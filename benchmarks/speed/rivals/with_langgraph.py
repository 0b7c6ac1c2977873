"""A LangGraph node that loops, with each checkpoint in SQLite before the next step begins."""

import uuid
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from timing import PAYLOAD, report


class Count(TypedDict):
    left: int
    text: str


def steps(count):
    config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": count + 10}
    assert graph.invoke({"left": count, "text": PAYLOAD}, config, durability="sync")["left"] == 0


builder = StateGraph(Count)
builder.add_node("step", lambda state: {"left": state["left"] - 1, "text": state["text"]})
builder.add_edge(START, "step")
builder.add_conditional_edges("step", lambda state: "step" if state["left"] else END)
with SqliteSaver.from_conn_string("langgraph.sqlite") as saver:
    graph = builder.compile(checkpointer=saver)
    report("steps", steps)
