"""The MCP server, through the official library's own client."""

import asyncio
import re
from pathlib import Path

from mcp import Client, StdioServerParameters

from support.project import CALLBOARD, plans, task


def converse(project, talk):
    async def session():
        words = ["mcp", "--folder", str(project.repo)]
        server = StdioServerParameters(command=CALLBOARD, args=words, env=project.env, cwd=project.stage)
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return {"error": result.content[0].text} if result.is_error else result.structured_content

            await talk(client, call)

    asyncio.run(session())


def test_a_run_waits_for_the_users_own_approval_and_then_lands(project):
    project.script({"plan": [{"say": "Which file?"}, plans(task("a"))], "work": {"wait": "go"}})

    async def talk(client, call):
        run = (await call("start_run", request="Write a file", yes=True, budget=99))["run"]
        assert "Which file?" in (await call("follow_run", run=run))["next"]
        await call("answer_lead", text="a.txt")
        waiting = await call("follow_run")
        assert "Write a.txt" in (await call("read_result"))["report"]
        await call("resume_run")
        assert (await call("follow_run"))["outcome"] == "waiting" and "work" not in project.steps()

        project.call("approve", re.search(r"callboard approve (\S+)`", waiting["next"])[1]).exits(0)
        await call("resume_run")
        assert (await call("follow_run", seconds=0.2))["outcome"] is None
        assert (await call("stop_run"))["outcome"] == "stopped"
        project.cue()
        await call("resume_run")
        done = await call("follow_run", after=waiting["after"])
        assert done["outcome"] == "landed" and "review passed a" in done["progress"] and "Which" not in done["progress"]
        result = await call("read_result")
        assert (result["files"], result["cost_usd"]) == (["a.txt"], None)
        assert "+a\n" in (await call("read_diff"))["diff"]
        assert "start_run" in (await call("answer_lead", text="Build more"))["error"]

    converse(project, talk)
    assert project.client().status().budget_usd == 25


def test_what_an_agent_queues_is_planned_and_not_built_even_under_yes(project):
    project.script({"plan": plans(task("a"))})

    async def talk(client, call):
        assert "queued" in (await call("add_to_backlog", requests=["Write a file"]))["report"]
        project.call("backlog", "run", "--yes").exits(3)
        assert "waiting" in (await call("read_backlog"))["report"] and project.steps() == ["plan"]
        project.call("approve", project.pending("plan")[0].id).exits(0)
        await call("run_backlog")
        next(project.client().subscribe(types=["task:done"], after=0))

    converse(project, talk)


def test_no_tool_can_authorise_anything_and_the_manual_lists_them_all(project):
    async def talk(client, call):
        tools = (await client.list_tools()).tools
        arguments = {name for tool in tools for name in tool.input_schema["properties"]}
        about_work = {"issue", "issues", "requests", "labels", "id"}
        assert arguments == {"request", "no_merge", "run", "after", "seconds", "offset", "text"} | about_work
        page = (Path(__file__).parents[2] / "docs/mcp.md").read_text()
        assert {tool.name for tool in tools} == set(re.findall(r"^\| `(\w+)`", page, re.M))
        assert "no run" in (await call("read_result"))["error"]

    converse(project, talk)
