"""The tile layer, for kernels: a product as a scheduler, two loaders, a mainloop and an epilogue; and attention's parts.

The names are those of C++'s <giz/tile.hpp>.
"""

from ._core._tiles import *  # noqa: F403
