"""The workloads that every contender runs. Each task is a Python function that adds one."""

import sys
import time
from statistics import median

SIZES = {"chain": 100, "fanout": 1000, "runs": 200}
EXPECTED = {"chain": lambda size, start: start + size, "fanout": lambda size, start: size * (start + 2) + 1}
# A workload is repeated unless that would take it past this many seconds.
BUDGET = 40
# The label of each figure, and whether more is better.
ROWS = {
    "chain": ("Chain, ms a task", False),
    "fanout": ("Fan-out, tasks a second", True),
    "runs": ("Many runs at once, tasks a second", True),
    "trigger": ("Trigger to finish, ms", False),
    "ready": ("Ready, s", False),
    "memory": ("Idle memory, MB", False),
    "idle_cpu": ("Idle CPU, % of a core", False),
}
PEERS = ["temporal", "restate", "dbos"]


def measure(contender, box):
    """`contender.start` gives `submit(kind, size, inputs) -> (each run's result, when the last ended)`."""
    submit = contender.start(box)
    sizes, figures = SIZES | getattr(contender, "SIZES", {}), {"ready": box.uptime()}

    def once(kind, size, runs=1):
        inputs, began = range(7, 7 + runs), time.time()
        values, ended = submit(kind, size, inputs)
        if values != [EXPECTED[kind](size, start) for start in inputs]:
            raise RuntimeError(f"wrong result from {kind}({size}): {values}")
        return ended - began

    def seconds_a_task(tasks, *workload, times=5):
        took, cpu = [], box.cpu_seconds()
        while len(took) < times and sum(took) + max(took, default=0) < BUDGET:
            took.append(once(*workload))
        cpu = (box.cpu_seconds() - cpu) / tasks / len(took)
        samples = " ".join(f"{each / tasks * 1e3:.3f}" for each in took[:10])
        print(f"{contender.__name__} {workload}: {samples} ms a task; CPU {cpu * 1e3:.2f} ms", file=sys.stderr)
        return median(took) / tasks

    once("chain", 1)
    time.sleep(3)
    cpu = box.cpu_seconds()
    time.sleep(10)
    figures |= {"idle_cpu": (box.cpu_seconds() - cpu) * 10, "memory": box.megabytes()}
    once("chain", 1)
    figures["trigger"] = 1e3 * seconds_a_task(1, "chain", 1, times=20)
    figures["chain"] = 1e3 * seconds_a_task(sizes["chain"], "chain", sizes["chain"])
    figures["fanout"] = 1 / seconds_a_task(sizes["fanout"] + 2, "fanout", sizes["fanout"])
    figures["runs"] = 1 / seconds_a_task(3 * sizes["runs"], "chain", 3, sizes["runs"])
    return figures


def table(results):
    """Markdown, with how many times better Leeward is wherever both sides were measured."""
    duels = {"Default / Airflow": ("leeward", ["airflow"]), "Reuse / best peer": ("leeward_reuse", PEERS)}
    duels = {label: duel for label, duel in duels.items() if {duel[0], *duel[1]} <= results.keys()}
    lines = [["", *results, *duels], ["---"] * (1 + len(results) + len(duels))]
    for row, (label, more_is_better) in ROWS.items():
        cells = [
            f"{figures[row]:,.0f}" if figures[row] >= 100 else f"{figures[row]:.3g}" for figures in results.values()
        ]
        for ours, others in duels.values():
            best = (max if more_is_better else min)(results[other][row] for other in others)
            better, worse = (results[ours][row], best) if more_is_better else (best, results[ours][row])
            cells.append(f"{better / worse:.3g}" if worse and row != "idle_cpu" else "")
        lines.append([label, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
