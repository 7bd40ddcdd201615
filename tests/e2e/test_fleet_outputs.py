"""What the Dask driver leaves in its output folder, and where it takes a path to be local."""

import zipfile

from support.hosts import BUILD_IDS, made_up_recording
from test_fleet import fleet, merged


def test_a_rerun_deletes_its_own_stale_profiles_and_nothing_else(tmp_path):
    with zipfile.ZipFile(tmp_path / "bucket.zip", "w") as bucket:
        for seed in range(3):
            bucket.write(made_up_recording(tmp_path / f"{seed}.data", seed), f"today/{seed}.data")
    # A cache has "file" in its name, but its paths are not this machine's.
    url, output = f"filecache::zip://today::{tmp_path}/bucket.zip", tmp_path / "out"
    report, _ = fleet(url, output=output)
    assert report["skipped"] == {}
    assert (output / "all.pmd").read_bytes() == merged(*tmp_path.glob("*.data"))

    folders = [output / "by-build-id" / one.hex() for one in BUILD_IDS]
    assert all((folder / "profile.pb.gz").exists() for folder in folders[:3])
    theirs = {folders[0] / "profile.pb.gz", folders[1] / "profile.afdo", folders[1] / "notes"}
    for path in theirs:
        path.write_text("mine")
    report, said = fleet(url, "--min-samples", 10**9, output=output)
    assert report["binaries"] == []
    assert {path for path in output.glob("by-build-id/*/*")} == theirs
    assert not folders[2].exists() and said.count("is not from this run") == 2
