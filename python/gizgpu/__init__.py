"""Arrays and kernels on any GPU, or on the processor.

The module is a namespace of the array API standard for real dtypes, and has the names of the C++ library besides.
"""

import math as _math

from . import _core, _dtypes, _host
from . import _pickling as _pickling
from . import lang as lang
from . import tiles as tiles
from ._core import *  # noqa: F403
from ._core import DType
from ._dtypes import can_cast as can_cast
from ._dtypes import finfo as finfo
from ._dtypes import iinfo as iinfo
from ._dtypes import isdtype as isdtype
from ._dtypes import result_type as result_type
from ._errors import *  # noqa: F403
from ._figures import DeviceMemory as DeviceMemory
from ._figures import GpuStats as GpuStats
from ._figures import KernelTime as KernelTime
from ._fuse import fuse as fuse
from ._fuse import lookup as lookup
from ._host import asarray as asarray
from ._host import from_dlpack as from_dlpack
from ._kernel import Kernel as Kernel
from ._kernel import kernel as kernel
from ._standard import *  # noqa: F403

__version__ = _core._version
__array_api_version__ = _host.API_VERSIONS[-1]
__array_namespace_info__ = _dtypes.NamespaceInfo

e, inf, nan, pi = _math.e, _math.inf, _math.nan, _math.pi
newaxis = None

bool = DType.bool
int8, int16, int32, int64 = DType.int8, DType.int16, DType.int32, DType.int64
uint8, uint16, uint32, uint64 = DType.uint8, DType.uint16, DType.uint32, DType.uint64
float16, bfloat16, float32, float64 = DType.float16, DType.bfloat16, DType.float32, DType.float64
float8_e4m3fn, float8_e5m2 = DType.float8_e4m3fn, DType.float8_e5m2
