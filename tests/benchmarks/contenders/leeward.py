"""Leeward with its defaults: a fresh process for each try, and every commit synced."""

from benchmarks.box import concurrently
from benchmarks.dag_files import race_files
from benchmarks.race import SIZES
from benchmarks.standalone import Standalone, build_environment


def install():
    build_environment()


def start(box, default_args=None):
    server = Standalone(box, race_files(SIZES, default_args))

    def submit(kind, size, inputs):
        return concurrently(lambda x: server.wait(server.trigger(f"{kind}{size}", x=x), "last"), inputs)

    return submit
