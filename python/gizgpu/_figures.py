"""What a device tells of itself."""

from typing import NamedTuple


class DeviceMemory(NamedTuple):
    """The driver's figures, in bytes. The pool's idle blocks do not count as free."""

    free: int
    total: int


class GpuStats(NamedTuple):
    """Counts since the device opened. A kernel that is read from the disk cache counts in `cache_hits` alone."""

    launches: int
    compiles: int
    tunes: int
    driver_allocations: int
    pool_hits: int
    downloads: int
    syncs: int
    cache_hits: int
    submits: int
    pipelines: int


class KernelTime(NamedTuple):
    """The total time of one kernel's launches on one number of workgroups."""

    key: str
    blocks: int
    launches: int
    ns: int
