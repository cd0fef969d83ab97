"""PoCL's side of the plain kernels, which is run and answers as bench_cpu is. It is a process of its own because PoCL
fixes its number of threads as it loads."""

import sys
from pathlib import Path

import numpy
import pyopencl as cl

from bench.cpu.timing import repeating


def saxpy(x, y):
    return (x, y), (numpy.float32(0.5), numpy.int32(x.size)), x.shape, (256,)


def tiled_product(a, b):
    return (a, b, numpy.empty_like(a)), (numpy.int32(len(a)),), a.shape, (16, 16)


# Each gives a kernel's arrays, of which the last is the result, its scalars, its grid and its workgroup.
LAUNCHES = {launch.__name__: launch for launch in (saxpy, tiled_product)}


def serve(work, result_file, *input_files):
    platform = next(each for each in cl.get_platforms() if "Portable" in each.name)
    context = cl.Context(platform.get_devices(cl.device_type.CPU)[:1])
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, Path(__file__).with_name("kernels.cl").read_text()).build(), work)
    arrays, scalars, grid, workgroup = LAUNCHES[work](*map(numpy.load, input_files))
    buffers = [cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    kernel.set_args(*buffers, *scalars)
    seconds_of = repeating(lambda: cl.enqueue_nd_range_kernel(queue, kernel, grid, workgroup), queue.finish)
    seconds_of(1)
    cl.enqueue_copy(queue, arrays[-1], buffers[-1])
    numpy.save(result_file, arrays[-1])
    print(platform.version.split()[3].split("+")[0], flush=True)
    for calls in sys.stdin:
        print(seconds_of(int(calls)), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
