"""pprof files in which some columns are differences."""

from support.stored import write_pprof
from support.tools import folded, perfmill


def test_the_columns_that_only_rise_are_read(tmp_path):
    types = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
    samples = [("grow", (4096, 1024)), ("shrink", (512, -2048))]
    path = write_pprof(tmp_path / "heap", samples, types=types)
    allocated = {("grow",): 4096, ("shrink",): 512}
    assert folded(path, "--event", "alloc_space") == (allocated, "")
    stacks, said = folded(path)
    assert stacks == allocated and "negative values" in said and "inuse_space" in said
    refused = perfmill("report", path, "--event", "inuse_space", status=1).stderr
    assert "inuse_space has negative values" in refused
