"""How errors appear in a task's log and in the reason for its failure."""

from __future__ import annotations

from leeward.flavor import is_own
from leeward.log import log


def describe(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"The task called sys.exit({error.code!r})"
    import traceback

    text = "".join(traceback.format_exception_only(type(error), error)).strip()
    return text.encode(errors="backslashreplace").decode()


def log_error(heading: str, error: BaseException) -> None:
    """The traceback starts at the first frame that is not Leeward's."""
    import traceback

    frames = error.__traceback__
    while frames is not None and is_own(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    log.error("%s\n%s", heading, "".join(traceback.format_exception(type(error), error, frames)).rstrip())
