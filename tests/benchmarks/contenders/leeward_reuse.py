"""Leeward with `reuse_process`: tasks share long-lived processes, as they do in the durable engines."""

from benchmarks.contenders import leeward

install = leeward.install


def start(box):
    return leeward.start(box, {"executor_config": {"reuse_process": True}})
