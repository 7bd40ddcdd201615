"""Extensible profiles of LLVM after 22, made by changing what llvm-profdata 22 writes."""

import struct

import pytest
from support.source_profiles import llvm_text
from support.tools import perfmill, run, tool

TEXT = """\
main:3000:1
 1: 1000 leaf:900 other:100
 2: inlined:2000
  1: 2000
leaf:90:900
 1: 90
"""
VERSION_AT, TABLE_AT = 9, 18
NAMES, SYMBOLS, OFFSETS, FUNCTIONS = 2, 3, 4, 32


class Profile:
    def __init__(self, folder, *flags):
        (folder / "text").write_text(TEXT)
        self.path = folder / "profile"
        merge = (tool("llvm-profdata-22"), "merge", "--sample", "--extbinary", *flags)
        run(*merge, folder / "text", "-o", self.path)
        self.text = llvm_text(self.path, 22)
        self.content = bytearray(self.path.read_bytes())
        assert self.content[VERSION_AT] == 103

    def change(self, kind, new_kind=None, own_flags=0, body=lambda old: old):
        """Moves a section to the end of the file, with these changes."""
        at = TABLE_AT
        while struct.unpack_from("<Q", self.content, at) != (kind,):
            at += 32
        flags, offset, size = struct.unpack_from("<8xQQQ", self.content, at)
        new = body(self.content[offset : offset + size])
        entry = (new_kind or kind, flags | own_flags << 32, len(self.content), len(new))
        struct.pack_into("<4Q", self.content, at, *entry)
        self.content += new

    def dump(self, version=104, status=0):
        self.content[VERSION_AT] = version
        self.path.write_bytes(self.content)
        return perfmill("dump", self.path, status=status)


@pytest.mark.parametrize("flags", [(), ("--use-md5",), ("--compress-all-sections",)])
def test_version_104_reads_as_103_does(flags, tmp_path):
    profile = Profile(tmp_path, *flags)
    assert profile.dump().stdout == profile.text


@pytest.mark.parametrize("version", [103, 104])
def test_a_name_table_in_three_trees_is_read(version, tmp_path):
    profile = Profile(tmp_path, "--use-md5")
    profile.change(NAMES, own_flags=8, body=lambda old: bytes([1, 1, old[0] - 2]) + old[1:])
    profile.change(OFFSETS, own_flags=2, body=lambda old: struct.pack("<2I", 0, 20))
    assert profile.dump(version).stdout == profile.text


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"kind": NAMES, "own_flags": 8}, "Eytzinger name table (--md5-indexed-tables)"),
        ({"kind": NAMES, "own_flags": 16}, "name table has the unknown flags 0x1000000000"),
        ({"kind": SYMBOLS, "own_flags": 1, "body": lambda old: bytes(8)}, "--md5-prof-sym-list"),
        ({"kind": FUNCTIONS, "new_kind": 33}, "counts in a section of the unknown type 33"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(change, complaint, tmp_path):
    profile = Profile(tmp_path, "--use-md5")
    profile.change(**change)
    result = profile.dump(status=1)
    assert complaint in result.stderr and "--text" in result.stderr and not result.stdout


def test_version_105_is_refused_by_name(tmp_path):
    assert "version 105 (composite sections)" in Profile(tmp_path).dump(105, status=1).stderr
