"""What one backlog item costs Callboard, in a short backlog and in a long one: `python benchmarks/backlog.py 20 200`.

Each item is one instant, scripted turn that adds a line to one of ten files, with no check and no review. Two run at
once. CPU time is that of the hub, the node and all that they start. Memory is the resident size of those two together.
"""

import sys
import time

import psutil
from speed.stage import Stage

AGENT = 'echo "$$ $PORT" >> "$(grep -o "line to slot[0-9]" | head -n 1 | cut -c9-)"; echo "SUMMARY: added a line"'


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def measure(count):
    with Stage(gates=()) as stage, stage.client() as client:
        settings = 'backend = "scripted"\ncheck = ""\ngates = []\n[backends.scripted]\n'
        (stage.repo / "callboard.toml").write_text(f"{settings}command = ['sh', '-c', '{AGENT}']\n")
        stage.call("git", "commit", "-qam", "Use an instant agent")
        client.run("Warm up", agent="backend-dev").wait()
        hub = psutil.Process(stage.places.hub_pid())
        processes = [hub, min(hub.children(), key=psutil.Process.create_time)]
        client.backlog.add(*(f"Add a line to slot{number % 10}" for number in range(count)), agent="backend-dev")
        began = time.monotonic()
        cpu_before = cpu_seconds(processes)
        memory_before = peak = sum(process.memory_info().rss for process in processes)
        following = client.backlog.run()
        for event in following:
            if event.type == "backlog:item":
                peak = max(peak, sum(process.memory_info().rss for process in processes))
        assert following.finished.counts == {"landed": count}, following.finished
        seconds = (time.monotonic() - began) / count
        cpu = (cpu_seconds(processes) - cpu_before) / count
        grown = (peak - memory_before) / count
        print(f"| {count} | {seconds:.2f} s | {cpu:.2f} s | {peak / 1e6:.0f} MB | {grown / 1e3:.0f} kB |", flush=True)


if __name__ == "__main__":
    print("| Items | Time for each | CPU for each | Peak memory | Its growth for each |\n|---|---|---|---|---|")
    for size in sys.argv[1:] or ("20", "200"):
        measure(int(size))
