"""The message with which a task lands."""

from ..bus.work import Report
from ..text import headline


def commit_message(run: str, task: str, agent: str, title: str, report: Report) -> str:
    """`report` describes the whole change."""
    subject = report.subject or title
    body = headline(" ".join(report.summary.split()), 600)
    trailers = f"Callboard-Run: {run}\nCallboard-Task: {task}\nCallboard-Agent: {agent}\n"
    return "\n\n".join(part for part in (subject, "" if body == subject else body, trailers) if part)
