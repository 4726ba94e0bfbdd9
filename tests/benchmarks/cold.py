"""How long a cold worker takes from its own start to a Python task's first line, on LocalStack.

The programs are those in the folder of $LEEWARD. Use a release build on an idle machine.
"""

import argparse
from statistics import median

from benchmarks.bill_stack import latency, metered_stack
from harness.meter import longest_path

DAG = """
    import os, time

    from airflow.sdk import DAG, task

    def status(pid):
        with open(f"/proc/{pid}/stat") as file:
            name, _, rest = file.read().partition("(")[2].rpartition(")")
        return name, rest.split()

    def processor_seconds(pid):
        threads = (f"/proc/{pid}/task/{thread}/schedstat" for thread in os.listdir(f"/proc/{pid}/task"))
        return sum(int(open(thread).read().split()[0]) for thread in threads) / 1e9

    with DAG("cold_UNIQUE", is_paused_upon_creation=False):
        @task
        def first():
            reached, python, pid = time.monotonic(), time.process_time(), os.getppid()
            while (found := status(pid))[0] != "bootstrap":
                python, pid = python + processor_seconds(pid), int(found[1][1])
            started = int(found[1][19]) / os.sysconf("SC_CLK_TCK")
            age = time.clock_gettime(time.CLOCK_BOOTTIME) - started - (time.monotonic() - reached)
            return {"reached": reached, "age": age, "python": python, "rust": processor_seconds(pid)}

        first()
"""


def measure(metered, number):
    with metered.stack.with_variables({"worker": {"START": str(number)}}):
        metered.meter.exchanges.clear()
        run = metered.home.api.trigger(metered.home.id("cold"), unpause=False)
        metered.finish(1)
    seen = run.wait().xcom("first")
    calls = [
        each for each in metered.meter.exchanges if each.call.function == "worker" and each.ended < seen["reached"]
    ]
    assert any(each.call.service == "secretsmanager" for each in calls), "the worker was not cold"
    working = seen["age"] - longest_path(calls, lambda each: each.ended - each.began)
    waiting = longest_path(calls, lambda each: 0 if each.call.service == "s3" else latency(each))
    return {
        "To the first line, downloads aside": working + waiting,
        "Of that, calls at their stated latencies": waiting,
        "Processor time in Rust": seen["rust"],
        "Processor time in Python": seen["python"],
    }


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench cold", description=__doc__)
    parser.add_argument("--starts", type=int, default=7, help="how many to take the median of (default: 7)")
    options = parser.parse_args()
    with metered_stack({"dags/cold.py": DAG}, hold=0) as metered:
        starts = [measure(metered, number) for number in range(options.starts)]
    print("| | Median, ms | Slowest, ms |\n|---|---|---|")
    for what in starts[0]:
        figures = [start[what] * 1000 for start in starts]
        print(f"| {what} | {median(figures):.0f} | {max(figures):.0f} |")


if __name__ == "__main__":
    main()
