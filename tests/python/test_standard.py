"""The array API standard's functions on random arrays, against its reference, array-api-strict."""

import operator
import warnings

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.array_api import make_strategies_namespace

import gizgpu

xps = make_strategies_namespace(strict)
SIGNED, UNSIGNED = ["int8", "int16", "int32", "int64"], ["uint8", "uint16", "uint32", "uint64"]
BOOL, INTEGERS, FLOATS = ["bool"], SIGNED + UNSIGNED, ["float32", "float64"]
NUMBERS = INTEGERS + FLOATS
ALL = BOOL + NUMBERS
SHAPES = xps.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
FILLED_SHAPES = xps.array_shapes(min_dims=1, max_dims=3, max_side=4)


def arrays(dtypes, shapes=SHAPES, small=False):
    """With `small`, floats are whole numbers whose sums and products are exact in any order."""

    def of(name):
        elements = st.integers(-3, 3).map(float) if small and name in FLOATS else None
        return xps.arrays(getattr(strict, name), shapes, elements=elements, fill=st.nothing())

    return st.sampled_from(dtypes).flatmap(of)


def promotable(name):
    if name in INTEGERS:
        return UNSIGNED if name == "uint64" else INTEGERS if name in UNSIGNED else INTEGERS[:-1]
    return FLOATS if name in FLOATS else BOOL


def name_of(dtype):
    return str(dtype).split(".")[-1]


@st.composite
def pairs(draw, dtypes, shapes=None, small=False):
    first, second = shapes or draw(xps.mutually_broadcastable_shapes(2, max_dims=3, max_side=3)).input_shapes
    a = draw(arrays(dtypes, first, small))
    return a, draw(arrays(promotable(name_of(a.dtype)), second, small))


def axes_of(x):
    return st.none() | xps.valid_tuple_axes(x.ndim) | (axis_of(x) if x.ndim else st.nothing())


def axis_of(x):
    return st.integers(-x.ndim, x.ndim - 1)


def ours(given):
    if isinstance(given, (tuple, list)):
        return type(given)(map(ours, given))
    if hasattr(given, "__array_namespace__"):
        return gizgpu.asarray(np.from_dlpack(given))
    return getattr(gizgpu, name_of(given)) if isinstance(given, type(strict.bool)) else given


def assert_same(got, wanted, steps=0):
    """Floats may be so many steps apart."""
    if isinstance(wanted, (tuple, list)):
        assert (isinstance(got, tuple), len(got)) == (True, len(wanted))
        for one, other in zip(got, wanted):
            assert_same(one, other, steps)
    elif not hasattr(wanted, "__array_namespace__"):
        assert got == ours(wanted)
    elif steps and name_of(wanted.dtype) in FLOATS:
        limits = strict.finfo(wanted.dtype)
        np.testing.assert_allclose(got.to_numpy(), np.from_dlpack(wanted), rtol=steps * limits.eps,
                                   atol=limits.smallest_normal, strict=True)
    else:
        np.testing.assert_array_equal(got.to_numpy(), np.from_dlpack(wanted), strict=True)


def compare(function, *arguments, steps=0, **keywords):
    """`function` is the name of one, or a function of arrays alone."""
    theirs, own = (getattr(xp, function) if isinstance(function, str) else function for xp in (strict, gizgpu))
    got = own(*ours(arguments), **{key: ours(value) for key, value in keywords.items()})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_same(got, theirs(*arguments, **keywords), steps)


def table(**dtypes_of):
    kinds = {"all": ALL, "numbers": NUMBERS, "floats": FLOATS, "integers": INTEGERS, "bool": BOOL, "bits": BOOL + INTEGERS}
    rows = [pytest.param(name, kinds[kind], id=name) for kind, names in dtypes_of.items() for name in names.split()]
    return pytest.mark.parametrize("name, dtypes", rows)


def test_every_name_is_there():
    left_out = {"complex64", "complex128", "imag", "fft", "linalg", "Device", "ArrayAPIStrictFlags", "__version_tuple__"}
    names = [name for name in strict.__all__ if name not in left_out and "array_api_strict" not in name]
    assert [name for name in names if not hasattr(gizgpu, name)] == []
    members = [name for name in vars(type(strict.ones(1))) if not name.startswith("_") or name.endswith("__")]
    left_out = {"__complex__", "__buffer__", "__release_buffer__", "__rmatmul__", "__annotations__", "__dict__",
                "__weakref__", "__firstlineno__", "__static_attributes__", "__getnewargs__", "__slots__"}
    assert [name for name in members if name not in left_out and not hasattr(gizgpu.Array, name)] == []
    assert gizgpu.ones(1).__array_namespace__(api_version="2025.12") is gizgpu


@table(numbers="abs negative positive sign square floor ceil trunc round isnan isinf isfinite real conj",
       floats="reciprocal sqrt signbit", bool="logical_not", bits="bitwise_invert")
@given(data=st.data())
def test_exact_function_of_one(name, dtypes, data):
    compare(name, data.draw(arrays(dtypes)))


@table(floats="exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh")
@given(data=st.data())
def test_approximate_function_of_one(name, dtypes, data):
    compare(name, data.draw(arrays(dtypes)), steps=8)


@table(numbers="add subtract multiply floor_divide remainder maximum minimum less less_equal greater greater_equal",
       all="equal not_equal", floats="divide copysign nextafter", bool="logical_and logical_or logical_xor",
       bits="bitwise_and bitwise_or bitwise_xor")
@given(data=st.data())
def test_exact_function_of_two(name, dtypes, data):
    compare(name, *data.draw(pairs(dtypes)))


@table(floats="atan2 hypot pow logaddexp")
@given(data=st.data())
def test_approximate_function_of_two(name, dtypes, data):
    compare(name, *data.draw(pairs(dtypes, small=name == "logaddexp")), steps=32)


@table(integers="pow bitwise_left_shift bitwise_right_shift")
@given(data=st.data())
def test_function_of_a_count(name, dtypes, data):
    x, counts = data.draw(pairs(dtypes))
    compare(name, x, counts & 7)


@table(numbers="add sub mul floordiv mod lt le gt ge", all="eq ne", floats="truediv", bits="and_ or_ xor")
@given(data=st.data())
def test_operator(name, dtypes, data):
    x, y = data.draw(pairs(dtypes))
    number = data.draw(xps.from_dtype(x.dtype))
    for operands in ((x, y), (x, number), (number, x)):
        compare(getattr(operator, name), *operands)
    if in_place := getattr(operator, "i" + name.rstrip("_"), None):
        compare(in_place, x, number)


def test_promotion():
    for a in ALL:
        for b in ALL:
            first, second = getattr(strict, a), getattr(strict, b)
            compare("can_cast", first, second)
            if b in promotable(a):
                compare("result_type", first, second)


@pytest.mark.parametrize("name", NUMBERS)
def test_limits_and_kinds(name):
    function = "finfo" if name in FLOATS else "iinfo"
    got, wanted = getattr(gizgpu, function)(getattr(gizgpu, name)), getattr(strict, function)(getattr(strict, name))
    assert got._asdict() == {field: ours(value) for field, value in vars(wanted).items()}
    for kind in ("bool", "signed integer", "unsigned integer", "integral", "real floating", "complex floating", "numeric"):
        compare("isdtype", getattr(strict, name), kind)
        assert (name in gizgpu.__array_namespace_info__().dtypes(kind=kind)) == strict.isdtype(getattr(strict, name), kind)


@table(numbers="sum prod max min", floats="mean var std", all="all any count_nonzero")
@given(data=st.data())
def test_reduction(name, dtypes, data):
    extreme = name in ("max", "min")
    x = data.draw(arrays(dtypes, FILLED_SHAPES if extreme else SHAPES, small=not extreme))
    keywords = {"correction": data.draw(st.sampled_from([0, 0.5]))} if name in ("var", "std") else {}
    compare(name, x, axis=data.draw(axes_of(x)), keepdims=data.draw(st.booleans()), steps=8, **keywords)


@table(numbers="sum prod cumulative_sum cumulative_prod")
@given(data=st.data())
def test_total_in_a_dtype(name, dtypes, data):
    x = data.draw(arrays(dtypes, FILLED_SHAPES, small=True))
    dtype = data.draw(st.sampled_from([None, *(getattr(strict, one) for one in promotable(name_of(x.dtype)))]))
    keywords = {"include_initial": data.draw(st.booleans())} if "cumulative" in name else {}
    compare(name, x, axis=data.draw(axis_of(x)), dtype=dtype, **keywords)


@table(numbers="argmax argmin sort argsort diff unstack flip expand_dims")
@given(data=st.data())
def test_along_an_axis(name, dtypes, data):
    x = data.draw(arrays(dtypes, FILLED_SHAPES))
    keywords = {"descending": data.draw(st.booleans())} if "sort" in name else {}
    compare(name, x, axis=data.draw(axis_of(x)), **keywords)


@table(all="nonzero unique_all unique_counts unique_inverse zeros_like ones_like")
@given(data=st.data())
def test_of_a_whole_array(name, dtypes, data):
    compare(name, data.draw(arrays(dtypes, FILLED_SHAPES, small=True)))


@given(data=st.data())
def test_choosing(data):
    x, y = data.draw(pairs(NUMBERS, small=True))
    compare("where", data.draw(arrays(BOOL, x.shape)), x, y)
    compare("where", data.draw(arrays(BOOL, x.shape)), x, 1)
    compare("clip", x, data.draw(st.sampled_from([None, 1])), data.draw(st.sampled_from([None, 2])))
    if name_of(x.dtype) in INTEGERS:
        compare("isin", x, y)
        compare("isin", 1, y)
        assert_same(gizgpu.isin(*ours((x, y)), invert=True), ~strict.isin(x, y))  # The reference ignores `invert`.
    line = strict.reshape(x, (-1,))
    compare("searchsorted", line, y, side=data.draw(st.sampled_from(["left", "right"])), sorter=strict.argsort(line))


@given(data=st.data())
def test_rearranging(data):
    shape = data.draw(FILLED_SHAPES)
    x, y = data.draw(pairs(ALL, (shape, shape)))
    axis = data.draw(axis_of(x))
    compare("concat", [x, y], axis=data.draw(st.sampled_from([axis, None])))
    compare("stack", [x, y], axis=axis)
    compare("permute_dims", x, tuple(data.draw(st.permutations(range(x.ndim)))))
    compare("moveaxis", x, axis, 0)
    compare("reshape", x, (-1, shape[-1]), copy=data.draw(st.sampled_from([None, True, False])))
    compare("squeeze", x[None, ...], 0)
    compare("roll", x, data.draw(st.integers(-5, 5)), axis=data.draw(st.sampled_from([axis, None])))
    compare("repeat", x, 2, axis=axis)
    compare("repeat", x, strict.arange(shape[axis]), axis=axis)
    compare("tile", x, (2, 1))
    compare("broadcast_to", x, (2, *shape))
    compare("broadcast_arrays", x[None, ...], y)
    compare("broadcast_shapes", shape, (2, 1, 1, 1))
    compare("meshgrid", *(strict.reshape(x, (-1,)),) * 2, indexing=data.draw(st.sampled_from(["xy", "ij"])))
    compare("matrix_transpose", x[None, ...])
    compare(data.draw(st.sampled_from(["tril", "triu"])), x[None, ...], k=data.draw(st.integers(-2, 2)))


@given(data=st.data())
def test_conversion(data):
    x, dtype = data.draw(arrays(ALL, small=True)), data.draw(st.sampled_from(ALL))
    assume(not (name_of(x.dtype) in FLOATS and dtype in UNSIGNED))  # Of a negative float that is left open.
    compare("astype", x, getattr(strict, dtype))


@given(data=st.data())
def test_contraction(data):
    m, k, n = (data.draw(st.integers(0, 3)) for _ in range(3))
    a, b = data.draw(pairs(NUMBERS, ((2, m, k), (k, n)), small=True))
    compare(operator.matmul, a, b)
    compare("tensordot", a, b, axes=data.draw(st.sampled_from([1, ([2], [0])])))
    compare("vecdot", a[:, :, None, :], b.T)


@given(data=st.data())
def test_indexing(data):
    x = data.draw(arrays(ALL))
    key = data.draw(xps.indices(x.shape, allow_newaxis=True) | arrays(BOOL, x.shape))
    compare(operator.getitem, x, key)

    def assigned(target, where, value):
        target[where] = value
        return target

    if isinstance(key, tuple):
        key = tuple(item for item in key if item is not None)  # The standard has no new axes in an assignment.
    elif key is None:
        key = ...
    compare(assigned, x, key, data.draw(arrays([name_of(x.dtype)], x[key].shape) | xps.from_dtype(x.dtype)))


@given(data=st.data())
def test_gathering(data):
    x = data.draw(arrays(ALL, FILLED_SHAPES))

    def indices(axis, shape):
        return data.draw(xps.arrays(strict.int64, shape, elements=st.integers(-x.shape[axis], x.shape[axis] - 1)))

    axis = data.draw(axis_of(x))
    compare("take", x, indices(axis, 3), axis=axis)
    compare("take_along_axis", x, indices(axis, x.shape), axis=axis)
    compare(operator.getitem, x, tuple(indices(each, 2) for each in range(x.ndim)))


@given(data=st.data())
def test_creation(data):
    shape, dtype = data.draw(SHAPES), getattr(strict, data.draw(st.sampled_from(NUMBERS)))
    compare("zeros", shape, dtype=dtype)
    compare("ones", shape, dtype=dtype)
    compare("full", shape, data.draw(xps.from_dtype(dtype)), dtype=dtype)
    compare("full", shape, data.draw(st.sampled_from([True, 7])))
    compare("eye", 3, data.draw(st.sampled_from([None, 2])), k=data.draw(st.integers(-3, 3)), dtype=dtype)
    compare("arange", data.draw(st.integers(0, 9)), dtype=dtype)
    compare("arange", *data.draw(st.tuples(st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([-2, 1, 3]))))
    compare("linspace", 1, 3, data.draw(st.integers(0, 5)), endpoint=data.draw(st.booleans()), dtype=strict.float32, steps=2)
