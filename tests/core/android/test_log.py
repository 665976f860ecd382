import pytest

from core.android.log import Backend, parse, slowest_operators

# Start-up, first, runs, mean, median, p95, least, most, deviation and memory, in ms and MB.
NOTHING = (None,) * 10
LOGS = {
    "01": ("xnnpack", "cpu", None, (9.89, 606.701, 10, 420.334, None, None, 232.432, 566.895, 156.392, None)),
    "02": ("xnnpack", "cpu", None, (0.855, 49.06, 50, 33.2094, None, None, 32.641, 34.005, 0.45, 12.8672)),
    "03": ("gpu", "gpu", None, (870.557, 130.565, 50, 119.375, None, None, 113.737, 124.776, 1.948, None)),
    "04": ("nnapi", "cpu, not nnapi", "ends before", NOTHING),
    "05": ("npu", "cpu, not npu", "ends before", NOTHING),
    "06": ("gpu", "not shown to be gpu", "Failed to build program", NOTHING),
    "07": (
        "gpu",
        "not shown to be gpu",
        None,
        (23744.73, 7441.04, 10, 7430.2, None, None, 7416.4, 7448.86, 9.92, 6391.74),
    ),
    "08": ("xnnpack", "cpu", None, (502.36, 14.065, 65, 15.1252, 16.621, 17.564, 10.667, 17.784, 2.501, 80.99)),
    "09": (
        "xnnpack",
        "xnnpack in part, and cpu",
        None,
        (207.799, 90.71, 24, 42.3948, 42.419, 42.671, 41.938, 42.84, 0.188, 26.6797),
    ),
    "10": ("xnnpack", "xnnpack in part, and cpu", "BATCH_MATMUL", NOTHING),
    "11": (
        "xnnpack",
        "xnnpack in part, and cpu",
        None,
        (92.318, 235.158, 25, 145.528, 141.253, 187.533, 140.071, 195.121, 13.583, 73.4102),
    ),
    "12": (
        "xnnpack",
        "cpu",
        None,
        (None, 2090.305, 20, 2200.29, 2142.188, 2556.951, 2074.572, 2556.951, 135.651, None),
    ),
    "13": ("nnapi", "nnapi in part, and cpu", None, (30.724, 226.753, None, 143.63, *NOTHING[4:])),
    "14": ("gpu", "cpu, not gpu", None, (18.738, 140.706, 50, 74.4816, None, None, 73.909, 75.323, 0.268, 64.8633)),
}
PROFILE = """Profiling Info for Benchmark Initialization:
\t[node type]\t[first]\t[avg ms]\t[Name]
\tAllocateTensors\t99.0\t99.000\tAllocateTensors/0
Operator-wise Profiling Info for Regular Benchmark Runs:
\t  [node type]\t[start]\t[first]\t[avg ms]\t[Name]
\tTfLiteXNNPackDelegate\t0.0\t9.0\t6.000\t[all]
\tConvolution (NHWC, QC8) GEMM\t0.0\t9.0\t1.000\tDelegate/Convolution:1
\tConvolution (NHWC, QC8) GEMM\t0.0\t9.0\t3.000\tDelegate/Convolution:2
\tAdd (ND)\t0.0\t9.0\t2.000\tDelegate/Add:3
============================== Top by Computation Time ==============================
\t  [node type]\t[start]\t[first]\t[avg ms]\t[Name]
\tAdd (ND)\t0.0\t9.0\t2.000\tDelegate/Add:3
\t[Node type]\t[count]\t[avg ms]\t[avg %]\t[cdf %]
\tConvolution (NHWC, QC8) GEMM\t2\t4.000\t66%\t66%
Timings (microseconds): count=5 first=7 curr=7 min=7 max=7 avg=7 std=0
"""


@pytest.fixture(scope="module")
def logs(data):
    return {path.name[:2]: path.read_text("utf-8") for path in (data.parent / "android-logs").glob("*.log")}


@pytest.mark.parametrize("number", LOGS)
def test_each_published_log(logs, number):
    assert logs.keys() == LOGS.keys()
    asked, ran_on, failure, times = LOGS[number]
    log = parse(logs[number])
    assert tuple(log.times.model_dump().values()) == pytest.approx(times)
    assert log.ran_on(Backend(asked)) == ran_on
    assert failure in log.failure if failure else log.failure is None


def test_litert_2_vouches_for_an_accelerator_only_if_it_took_the_flag(logs):
    assert parse(logs["07"]).ran_on(Backend.GPU, whole_or_nothing=True) == "gpu"
    ignored = parse("WARN: Unconsumed cmdline flags: --require_full_delegation=true\n" + logs["07"])
    assert ignored.ran_on(Backend.GPU, whole_or_nothing=True) == "not shown to be gpu"


def test_a_profile_gives_operators_and_changes_no_time(logs):
    assert [(each.name[-1], each.time_ms) for each in slowest_operators(PROFILE)] == [("2", 3), ("3", 2), ("1", 1)]
    assert parse(logs["13"] + "\n" + PROFILE) == parse(logs["13"])
