"""Obeys Leeward's commands. Every process runs this one loop, and a fork goes on in it with a new channel."""

from __future__ import annotations

import atexit
import faulthandler
import gc
import os
import sys
from typing import TYPE_CHECKING, Any, NoReturn

from leeward import host
from leeward.process import inheritance, libraries, logs, tree
from leeward.process.channel import Channel

if TYPE_CHECKING:
    from leeward.process.sources import Sources

_SIGTERM = 15
_STATUSES_KEPT = 1024
# Python 3.11 rewrites a function after eight calls, and later versions after two.
_REHEARSALS = 9 if sys.version_info < (3, 12) else 3


def main() -> NoReturn:
    """Standard input is the channel. Tasks get an empty one in its place."""
    channel = Channel(os.dup(0))
    os.dup2(empty := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(empty)
    # Out of the terminal's reach, and of a signal to the server's group, this one is left to end the rest.
    os.setsid()
    tree.adopt_orphans()
    faulthandler.enable()
    Process(channel).serve()


class Process:
    """Each command is a method. What it returns is the reply."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pid = os.getpid()
        self._children: set[int] = set()
        self._statuses: dict[int, int] = {}
        self._exit_handlers = 0
        self._sources: Sources
        self._dag: Any

    def serve(self) -> NoReturn:
        try:
            while (command := self._channel.next_command()) is not None:
                name, arguments = command
                reply = getattr(self, name)(**arguments)
                if reply is not None:
                    self._reply(*reply)
        except ConnectionError:
            pass
        except BaseException:
            sys.__excepthook__(*sys.exc_info())  # type: ignore[arg-type,unused-ignore]
            self._exit(1)
        self._exit(0)

    def configure(self, settings: dict[str, Any]) -> tuple[str, Any]:
        host.settings.update(settings)
        if settings["site_packages"]:
            import site

            site.addsitedir(settings["site_packages"])
            libraries.site_packages = (settings["site_packages"] + os.sep,)
        _volunteer_for_the_oom_killer()
        logs.install()
        __import__("leeward.process.loading")
        return self.warm([])

    def warm(self, modules: list[str]) -> tuple[str, Any]:
        from leeward import turn

        libraries.warm(modules)
        turn.rehearse(_REHEARSALS)
        logs.flush()
        inheritance.settle()
        if inheritance.has_threads():
            # Some libraries, such as numpy's, put their threads away when the process first forks.
            if (probe := os.fork()) == 0:
                os._exit(0)
            tree.wait(probe, 0)
        return "ready", {"forkable": not inheritance.has_threads()}

    def fork(self) -> None:
        control, output = self._channel.descriptors
        self._collect()
        try:
            pid = os.fork()
        except OSError as error:
            os.write(output, f"Cannot start a process: {error}\n".encode())
        else:
            if pid == 0:
                return self._begin(control, output)
            self._children.add(pid)
        os.close(control)
        os.close(output)

    def reap(self, pid: int | None, kill: bool) -> tuple[str, Any]:
        """Says how a child ended, if it has, and then ends whatever it left running."""
        if kill and pid is not None and pid in self._children:
            tree.kill(pid)
            self._note(*tree.wait(pid, 0))
            self._children.discard(pid)
        self._collect()
        if pid is None or pid in self._children:
            return "reaped", None
        tree.end_descendants(spared=self._children)
        return "reaped", self._statuses.pop(pid, 0)

    def load(self, file: str, definitions: list[Any]) -> tuple[str, Any]:
        from leeward.process import loading

        host.channel = self._channel
        # If the file hangs, this says where.
        faulthandler.register(_SIGTERM, chain=True)
        loaded = loading.load(file, definitions)
        self._finish()
        return "loaded", loaded

    def execute(
        self, file: str, dag_id: str, sources: dict[str, str], definition: Any, to_share: bool
    ) -> tuple[str, Any]:
        from leeward import turn
        from leeward.process import dag_file

        host.channel = self._channel
        self._exit_handlers = inheritance.exit_handlers()
        baseline = inheritance.Baseline() if to_share else None
        self._sources = dag_file.enter_project(sources)
        try:
            dag_file.load_plugins()
            if definition is None:
                dags = dag_file.execute(file)
            else:
                from leeward import yaml_tasks

                dags = [yaml_tasks.build(definition)]
            self._dag = next((dag for dag in dags if dag.dag_id == dag_id), None)
            if self._dag is None:
                return "failed", f"{file} no longer defines the DAG {dag_id!r}"
            turn.prepare(self._dag)
        except BaseException as error:
            return "failed", dag_file.describe(file, error)["message"]
        forkable = baseline is not None and baseline.is_shareable()
        gc.freeze()
        return "executed", {"forkable": forkable, "libraries": self._sources.imports.take()}

    def turn(self, launch: dict[str, Any], deadline: float | None, is_last: bool) -> None:
        from leeward import turn

        # A parent takes the last turn itself, and the task must not meet the earlier ones.
        while self._children:
            tree.wait(self._children.pop(), 0)
        report = turn.run(self._dag, launch, deadline)
        if is_last:
            self._finish()
        failed = report["outcome"].get("failed") if isinstance(report["outcome"], dict) else None
        if failed:
            failed["reason"] = failed["reason"].encode(errors="backslashreplace").decode()
        self._reply("reported", {"report": report, "libraries": self._sources.imports.take()})
        if is_last:
            os._exit(0)

    def answer(self, question: dict[str, Any]) -> tuple[str, Any]:
        from leeward import turn
        from leeward.process import dag_file

        try:
            return "answered", turn.answer(self._dag, question)
        except Exception as error:
            return "failed", dag_file.printable(f"{type(error).__name__}: {error}")

    def _begin(self, control: int, output: int) -> None:
        os.setpgid(0, 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        self._channel.close()
        self._channel = Channel(control)
        if host.channel is not None:
            host.channel = self._channel
        self._pid, self._children, self._statuses = os.getpid(), set(), {}
        tree.adopt_orphans()
        inheritance.reseed()
        self._channel.send("started", self._pid)
        if host.channel is None and not self._channel.has_command():
            from leeward import turn

            turn.rehearse(1)

    def _reply(self, name: str, body: Any) -> None:
        logs.flush()
        if os.getpid() != self._pid:
            os._exit(0)  # The user's code forked, and let its child return.
        self._channel.send(name, body)

    def _collect(self) -> None:
        while (ended := tree.wait(-1, os.WNOHANG))[0]:
            self._note(*ended)

    def _note(self, pid: int, status: int) -> None:
        self._children.discard(pid)
        if status:
            self._statuses[pid] = os.waitstatus_to_exitcode(status)
            if len(self._statuses) > _STATUSES_KEPT:
                del self._statuses[next(iter(self._statuses))]

    def _finish(self) -> None:
        """Does what is left of an ordinary exit, since `os._exit` skips it all."""
        if inheritance.exit_handlers() > self._exit_handlers:
            atexit._run_exitfuncs()
        if tree.has_children():
            tree.end_descendants()

    def _exit(self, status: int) -> NoReturn:
        if tree.has_children():
            tree.end_descendants()
        logs.flush()
        os._exit(status)


def _volunteer_for_the_oom_killer() -> None:
    """When memory runs out, the kernel then takes the largest task and not the server."""
    try:
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("500")
    except OSError:
        pass
