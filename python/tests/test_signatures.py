from functools import partial

import pytest

from leeward.signatures import Parameters


@pytest.mark.parametrize(
    "function",
    [lambda: 0, lambda a, /, b, c=1, *rest, d, e=2, **more: 0, lambda a=1, /: 0, lambda *, a: (local := a) + local],
)
def test_reading_a_functions_code_agrees_with_inspect(function):
    quick, inspected = Parameters(function), Parameters(partial(function))
    for name in ("positional", "keywords", "required", "takes_any", "signature"):
        assert getattr(quick, name) == getattr(inspected, name)
