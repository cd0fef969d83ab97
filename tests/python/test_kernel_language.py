"""The kernel language in Python: what it computes, and what it refuses."""

import collections
import dataclasses
import inspect
import math

import numpy as np
import pytest

import gizgpu
from gizgpu import lang


def run(body, *inputs, dtype=np.int32, count=32):
    """`body(k, i, *elements)` in one workgroup, with thread i on element i."""

    @gizgpu.kernel(threads=count, blocks=1)
    def each(k, y: lang.Output, a=None, b=None):
        i = k.thread()
        y[i] = body(k, i, *[x[i] for x in (a, b) if x is not None])

    y = np.zeros(count, dtype)
    each(y, *inputs)
    return y


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(at for at, line in enumerate(lines) if text in line)


WHOLE = np.arange(-16, 16, dtype=np.int32)


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: a // b,
        lambda a, b: a % b,
        lambda a, b: a // 4 + a % 8 + a // 1,
        lambda a, b: a // -4 + a % -4 + a // 3 + a % 3,
        lambda a, b: 17 // b + -17 % b,
        lambda a, b: a**2 - b**3 + a**4 + a**1,
        lambda a, b: (a << 2 | 1) ^ (~b & 12) - (a >> 1) + abs(-a),
        lambda a, b: np.int32(3) * +a - (5 - b),
    ],
)
def test_operators_are_numpys(formula):
    divisors = np.resize(np.array([3, -3, 1, -1, 4, -8, 7], np.int32), 32)
    assert run(lambda k, i, a, b: formula(a, b), WHOLE, divisors).tolist() == formula(WHOLE, divisors).tolist()


def test_functions_of_floats():
    x = np.linspace(0.1, 3, 32, dtype=np.float32)
    y = run(lambda k, i, a: lang.exp(a) / (1 + a**0.5) + lang.select(a > 1, lang.max(a, 2), -1), x, dtype=np.float32)
    np.testing.assert_allclose(y, np.exp(x) / (1 + x**0.5) + np.where(x > 1, np.maximum(x, 2), -1), rtol=1e-5, atol=1e-6)


def test_branches_and_loops():
    def collatz_steps(k, i):
        n, steps = k.variable(i + 1), k.variable(0)
        with k.loop_while(lambda: n != 1):
            with k.when(n % 2 == 0):
                n //= 2
            with k.otherwise():
                n.set(3 * n + 1)
            steps += 1
        return steps

    assert run(collatz_steps, count=8).tolist() == [0, 1, 7, 2, 5, 8, 16, 3]


def test_otherwise_sees_the_condition_as_it_was():
    def body(k, i):
        flag, result = k.variable(True), k.variable(0)
        with k.when(flag):
            flag.set(False)
        with k.otherwise():
            result.set(1)
        return result

    assert not run(body).any()


def test_loops_take_the_arguments_of_range_and_can_be_left():
    def body(k, i):
        total = k.variable(0)
        for j in k.loop(i):
            scaled = 100 * j
            total += scaled
        for j in k.loop(1, 20, 3):
            scaled = j
            with k.when(j == 4):
                k.continue_loop()
            with k.when(j > 10):
                k.break_loop()
            total += scaled
        return total

    assert run(body, count=4).tolist() == [18, 18, 118, 318]


def test_vectors_are_sequences():
    @gizgpu.kernel(threads=2, blocks=1)
    def shuffle(k, y: lang.Output, x):
        v = x.load_vector(k.thread() * 4, 4)
        assert (len(v), v.dtype) == (4, gizgpu.int32)
        y.store(k.thread() * 4, lang.pack([v[-1], v[1::-1], sum(v)]))

    y = gizgpu.empty(8, dtype=gizgpu.int32)
    shuffle(y, gizgpu.arange(8, dtype=gizgpu.int32))
    assert np.asarray(y).tolist() == [3, 1, 0, 6, 7, 5, 4, 22]


def test_threads_meet_in_memory_and_across_lanes():
    def body(k, i, a):
        shared = k.shared(gizgpu.int32, 32)
        shared[i] = a
        k.barrier()
        return shared[31 - i] + lang.workgroup_max(a) + lang.shuffle_xor(a, 1)

    assert run(body, WHOLE).tolist() == (WHOLE[::-1] + 15 + (WHOLE ^ 1)).tolist()


def test_grids_have_axes():
    @gizgpu.kernel(threads=(2, 3))
    def places(k, y: lang.Output):
        y[k.global_index(1) * 4 + k.global_index(0)] = 10 * k.block(1) + k.thread(1)

    y = np.zeros((6, 4), np.int32)
    places[2, 2](y)
    assert y.T.tolist() == [[0, 1, 2, 10, 11, 12]] * 4


def test_print_and_require(gpu):
    @gizgpu.kernel(threads=1, blocks=1)
    def talk(k, n):
        k.print("{} and {}", n, n > 2)
        k.require(n > 0, "n is positive")

    lines = []
    with gpu.on_print(lines.append):
        talk(3)
        talk(0)
        with pytest.raises(gizgpu.FaultError, match="n is positive"):
            gpu.sync()
    assert lines == ["3 and true", "0 and false"]


def test_an_error_names_the_python_line():
    def mixes(k, i):
        half = lang.cast(i, gizgpu.float32)
        return half + i

    with pytest.raises(gizgpu.UsageError, match=rf"test_kernel_language.py:{line_of(mixes, 'half + i')}: .*mixes f32 and i32"):
        run(mixes)


def test_a_race_names_the_python_lines():
    def reverse(k, y: lang.Output):
        shared = k.shared(gizgpu.int32, 64)
        shared[k.thread()] = k.thread()
        y[k.thread()] = shared[63 - k.thread()]

    checker = gizgpu.open("check")
    gizgpu.kernel(threads=64)(reverse)[1](gizgpu.empty(64, dtype=gizgpu.int32, device=checker))
    load, store = line_of(reverse, "63 -"), line_of(reverse, "= k.thread()")
    with pytest.raises(gizgpu.FaultError, match=rf"language.py:{load}, .*race.*language.py:{store}, .*barrier"):
        checker.sync()


@pytest.mark.parametrize(
    ("body", "remedy"),
    [
        (lambda k, i: 1 if i < 3 else 0, "k.when"),
        (lambda k, i: i > 1 and i < 3, "&"),
        (lambda k, i: 1 < i < 3, "&"),
        (lambda k, i: max(i, 3), "lang.max"),
        (lambda k, i: range(i), "k.loop"),
        (lambda k, i: math.exp(i), "lang.exp"),
        (lambda k, i: i / 2, "//"),
        (lambda k, i: 1 if k.when(i < 3) else 0, "with k.when"),
        (lambda k, i: k.loop_while(i < 3), "lambda"),
        (lambda k, i: k.shared(gizgpu.int32, 1) == 2, "Load an element"),
        (lambda k, i: 1 if k.shared(gizgpu.int32, 1) else 0, "is not None"),
    ],
)
def test_pythons_own_control_says_what_to_write(body, remedy):
    with pytest.raises(TypeError, match=remedy):
        run(body)


def returns_early(k, i):
    with k.when(i > 3):
        return i
    return -i


def breaks(k, i):
    for j in k.loop(4):
        with k.when(j == i):
            break
    return i


def continues_a_python_loop(k, i):
    for j in range(4):
        with k.when(j == i):
            continue
    return i


def chooses_by_assignment(k, i):
    y = 1
    with k.when(i > 3):
        y = 2
    return y


def chooses_in_both_arms(k, i):
    with k.when(i > 3):
        y = 1
    with k.otherwise():
        y = 2
    return y


def chooses_for_the_next_unrolled_pass(k, i):
    total, last = k.variable(0), 0
    for j in range(1, 4):
        total += last
        with k.when(i == j):
            last = j
    return total


def counts_on_the_host(k, i):
    total, offset = k.variable(0), 0
    for _ in k.loop(4):
        total += offset
        offset += 1
    return total


def rebinds_a_variable(k, i):
    total = k.variable(0)
    for j in k.loop(4):
        total = total + j
    return total


def rebinds_in_a_while(k, i):
    with k.loop_while(lambda: i < 4):
        i = i + 1
    return 0


def carries_in_a_list(k, i):
    held, total = [i + 1], k.variable(0)
    for _ in k.loop(4):
        total += held[0]
        held[0] = held[0] + 1
    return total


def chooses_in_a_list(k, i):
    held = [0]
    with k.when(i > 2):
        held[0] = 1
    return held[0]


def scans_in_a_list(k, i):
    states = [[0.0], [0.0]]
    for _ in k.loop(4):
        states[0][0] += 1.0 * lang.cast(i, gizgpu.float32)
    return 0


def replaces_a_variable_in_a_list(k, i):
    held = [k.variable(0)]
    with k.when(i > 2):
        held[0] = i
    return held[0]


def chooses_in_a_helper(k, i):
    chosen = 0

    def choose():
        nonlocal chosen
        chosen = 7

    with k.when(i > 2):
        choose()
    return chosen


def keeps_an_alias(k, i):
    total = k.variable(i)
    old = total
    total += 5
    return old


def repeats_a_variable(k, i):
    totals = [k.variable(0)] * 2
    totals[0] += i
    return totals[1]


@dataclasses.dataclass(slots=True)
class Counter:
    count: int = 0

    def __call__(self):
        self.count += 1


def counts_in_an_object(k, i):
    counter = Counter()
    for _ in k.loop(3):
        counter()
    return counter.count


def shifts_a_window(k, i):
    window = collections.deque([0], maxlen=1)
    with k.when(i > 2):
        window.append(7)
    return window[0]


def repeats_a_variable_in_a_dict(k, i):
    totals = dict.fromkeys("ab", k.variable(0))
    totals["a"] += i
    return totals["b"]


def repeats_a_row_of_variables(k, i):
    totals = [[k.variable(0), k.variable(0)]] * 2
    totals[0][1] += i
    return totals[1][1]


def counts_in_numpy(k, i):
    counts = np.zeros(2)
    for _ in k.loop(4):
        counts[1] += 1
    return int(counts[1])


def counts_far_down(k, i):
    counts = {"a": [[[[0]]]]}
    counts["itself"] = counts
    with k.when(i < 2):
        counts["a"][0][0][0][0] = 1
    return counts["a"][0][0][0][0]


def returns_from_a_branch(k, i):
    with k.when(i < 2):
        return 1
    return 2


def skips_a_pass(k, i):
    total = k.variable(0)
    for limit in range(3):
        with k.when(i < limit):
            continue
        total += 1
    return total


def returns_from_a_loop(k, i):
    for step in k.loop(i):
        return step
    return 0


def without_source(function):
    names = {}
    exec(inspect.getsource(function), names)
    return names[function.__name__]


def enumerates(k, i):
    total = k.variable(0)
    for count, _ in enumerate(k.loop(4)):
        total += count
    return total


def forgets_its_with(k, i):
    k.when(i < 2)
    return i


def has_a_distant_otherwise(k, i):
    for j in range(2):
        with k.when(i == j):
            k.exit()
    with k.otherwise():
        k.exit()
    return i


def has_a_stray_otherwise(k, i):
    with k.otherwise():
        return i


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (returns_early, r"`return`.*k\.exit"),
        (breaks, r"`break`.*k\.break_loop"),
        (continues_a_python_loop, "`continue`"),
        (chooses_by_assignment, "`y` is reassigned in this branch"),
        (chooses_in_both_arms, "`y` is reassigned in this branch"),
        (chooses_for_the_next_unrolled_pass, "`last` is reassigned in this branch"),
        (counts_on_the_host, "`offset` is reassigned in this loop"),
        (rebinds_a_variable, "`total` is reassigned in this loop"),
        (rebinds_in_a_while, "`i` is reassigned in this loop"),
        (carries_in_a_list, "reassigned"),
        (chooses_in_a_list, "a number in `held` is reassigned in this branch"),
        (scans_in_a_list, "a number in `states` is reassigned in this loop"),
        (replaces_a_variable_in_a_list, "a number in `held`"),
        (chooses_in_a_helper, "`chosen` is reassigned in this branch"),
        (keeps_an_alias, "`total` and `old` are one variable"),
        (repeats_a_variable, r"`totals\[0\]` and `totals\[1\]` are one variable"),
        (counts_in_an_object, "a number in `counter`"),
        (shifts_a_window, "a number in `window`"),
        (repeats_a_variable_in_a_dict, r"`totals\['a'\]` and `totals\['b'\]` are one variable"),
        (repeats_a_row_of_variables, r"`totals\[0\]\[1\]` and `totals\[1\]\[1\]` are one variable"),
        (without_source(chooses_by_assignment), "`y` is reassigned in this branch"),
        (without_source(counts_on_the_host), "`offset` is reassigned in this loop"),
        (without_source(returns_from_a_branch), "`return`, `break` or `continue`"),
        (without_source(skips_a_pass), "`return`, `break` or `continue`"),
        (without_source(returns_from_a_loop), "loop"),
        (without_source(enumerates), "`enumerate` would take only one step"),
        (counts_in_numpy, "a number in `counts`"),
        (counts_far_down, "a number in `counts`"),
        (enumerates, "`enumerate` would take only one step"),
        (forgets_its_with, "nothing without `with`"),
        (has_a_distant_otherwise, "must directly follow"),
        (has_a_stray_otherwise, "must directly follow"),
    ],
)
def test_python_that_would_not_mean_what_it_says_is_refused(body, words):
    with pytest.raises(gizgpu.UsageError, match=words):
        run(body)


def test_names_that_are_left_over_from_unrolled_loops_are_no_aliases():
    def body(k, i):
        totals = [k.variable(0), k.variable(1)]
        for total in totals:
            total += i
        for each in totals:
            each += 1
        return totals[0] + totals[1]

    assert run(body).tolist() == [2 * i + 3 for i in range(32)]


def test_a_narrow_counter_does_not_wrap():
    def body(k, i):
        trips = k.variable(0)
        for _ in k.loop(k.constant(gizgpu.uint8, 0), 250, 100):
            trips += 1
        return trips

    assert run(body)[0] == 3


def test_an_output_is_not_merely_rebound():
    with pytest.raises(TypeError, match=r"Store with `y\[i\] = "):

        @gizgpu.kernel
        def double(k, y: lang.Output, x):
            y = x[0] * 2
            k.print("{}", y)


def test_booleans_go_in_and_out():
    assert run(lambda k, i, mask: ~mask, WHOLE > 0, dtype=bool).tolist() == (WHOLE <= 0).tolist()


def test_the_checker_reports_a_step_that_is_not_positive(gpu):
    def counts_down(k, i):
        for _ in k.loop(3, -1, i - 40):
            pass
        return i

    if gpu.kind != "check":
        pytest.skip("only the check device looks")
    with pytest.raises(gizgpu.FaultError, match="step is -40"):
        run(counts_down)


def test_a_value_does_not_outlive_its_kernel():
    kept = []
    run(lambda k, i: kept.append(k.variable(i)) or i)
    with pytest.raises(gizgpu.UsageError, match="already finished"):
        lang.pack(kept)


def test_a_program_is_listed_and_emitted_with_no_device():
    @gizgpu.kernel
    def scale(k, y: lang.Output, a, n: lang.Int64):
        y[n] = a

    program = scale.trace(gizgpu.float32, 2.0, gizgpu.int64, target="cuda:sm_90")
    assert (program.name, program.threads) == ("scale", 256)
    assert "store" in program.listing()
    assert "st.global" in gizgpu.emit(program, "cuda:sm_90")
