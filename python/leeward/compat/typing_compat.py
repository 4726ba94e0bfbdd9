from typing import Literal as Literal
from typing import Protocol as Protocol
from typing import TypedDict as TypedDict
from typing import runtime_checkable as runtime_checkable

from typing_extensions import ParamSpec as ParamSpec
from typing_extensions import Self as Self
from typing_extensions import TypeAlias as TypeAlias
from typing_extensions import TypeGuard as TypeGuard
