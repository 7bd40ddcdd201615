"""A program that shuts itself in with Landlock can reach neither the recorder nor /proc."""

import pytest
from support.agent import OFTEN, build_target, compare, leaves, without_perf_events
from support.recorder import x86_only
from support.tools import run

pytestmark = x86_only


@pytest.mark.parametrize("flags", [("-g",), OFTEN], ids=["stacks", "branches"])
def test_it_is_still_sampled(tmp_path, flags):
    program = build_target(tmp_path, "landlocked")
    if run(program, status=None).returncode == 77:
        pytest.skip("this kernel's Landlock cannot deny abstract sockets")
    data = tmp_path / "perf.data"
    compare(data, program, prefix=without_perf_events(tmp_path), flags=flags)
    counts = leaves(data)
    assert counts["hot"] >= max(20, 0.8 * counts.total())
