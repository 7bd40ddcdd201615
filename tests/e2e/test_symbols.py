"""Names from symbol tables: layouts, stubs, aliases, stripped files and mangling."""

import lzma
import re
import struct

import pytest
from support import names, synth
from support.names import build_app, leaves, lookup, recording_of
from support.tools import (
    PROGRAMS,
    corpus,
    folded,
    need_linker,
    parse_folded,
    perf_record,
    run,
    tool,
)

LINKERS = ["bfd", "gold", "lld", "mold"]


def symbols_at(binary, addresses):
    return [answer.symbol for answer in lookup(binary, addresses)[0]]


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
def test_every_linker_layout_resolves(tmp_path, linker, kind):
    tool(f"ld.{linker}")
    binary = build_app(tmp_path / "app", f"-fuse-ld={linker}", kind)
    found, _ = leaves(perf_record(tmp_path / "perf.data", binary, 20_000_000), tmp_path)
    in_outer = sum(count for stack, count in found.items() if stack.startswith("outer"))
    assert in_outer > 0.8 * sum(found.values())


@pytest.mark.parametrize("linker", LINKERS)
def test_large_pages_resolve(tmp_path, linker):
    tool(f"ld.{linker}")
    binary = build_app(tmp_path / "app", f"-fuse-ld={linker}", "-Wl,-z,max-page-size=65536")
    recording = recording_of(binary, [names.innermost_address(binary)], page_bytes=65536)
    assert leaves(recording, tmp_path)[0] == {"outer;middle;inner": 1}


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    library = tmp_path_factory.mktemp("bare") / "libbare.so"
    run(tool("gcc"), "-shared", PROGRAMS / "names" / "bare.s", "-o", library)
    return library, names.functions(library)["sized"][0]


def test_sizes_labels_and_aliases(bare):
    library, start = bare
    assert symbols_at(library, range(start, start + 96, 4)) == [
        *["sized"] * 4,
        *[""] * 4,
        *["unsized"] * 4,
        *["alias_longer"] * 4,
        "around",
        "within",
        "around",
        "around",
        *["hidden"] * 4,
    ]


def test_stripped_code_stays_unnamed(bare, tmp_path):
    library, start = bare
    run(tool("objcopy"), "--strip-all", library, tmp_path / "libbare.so")
    recording = recording_of(tmp_path / "libbare.so", [start, start + 40, start + 79, start + 80])
    found, warnings = leaves(recording, tmp_path)
    assert found == {"sized": 1, "around": 1, "[libbare.so]": 2}
    assert f"50% in {tmp_path}/libbare.so" in warnings


def test_mini_debug_info_adds_the_hidden_functions(bare, tmp_path):
    library, start = bare
    objcopy = tool("objcopy")
    run(objcopy, "--only-keep-debug", library, tmp_path / "full")
    run(objcopy, "-S", "--keep-symbol=hidden", tmp_path / "full", tmp_path / "mini")
    (tmp_path / "mini.xz").write_bytes(lzma.compress((tmp_path / "mini").read_bytes()))
    run(objcopy, "-S", "--add-section=.gnu_debugdata=mini.xz", library, "packed", cwd=tmp_path)
    assert symbols_at(tmp_path / "packed", [start, start + 80]) == ["sized", "hidden"]


CONTROL_FLOW = ("-fcf-protection", "-Wl,-z,ibtplt")
I386 = ("gcc", "-m32", "-nostdlib", "-shared")
STUB_BUILDS = [
    *[("gcc", f"-fuse-ld={linker}") for linker in LINKERS],
    ("gcc", *CONTROL_FLOW),
    ("gcc", "-fuse-ld=lld", "-Wl,-z,force-ibt"),
    (*I386, "-fPIC"),
    (*I386, "-fPIC", *CONTROL_FLOW),
    (*I386, "-fPIC", "-fuse-ld=mold"),
    (*I386, "-fPIC", "-fuse-ld=lld"),
    ("aarch64-linux-gnu-gcc",),
    ("aarch64-linux-gnu-gcc", "-no-pie", "-Wl,-z,force-bti,-z,pac-plt"),
]


@pytest.mark.parametrize("build", STUB_BUILDS, ids=" ".join)
def test_stubs_are_named_for_their_targets(tmp_path, build):
    """The relocations of the calls in main() tell which stub is which."""
    source = "int puts(char *), putchar(int), getchar(void);\n"
    source += 'int main(void) { return puts("") + putchar(1) + getchar(); }'
    binary = tmp_path / "app"
    need_linker(build)
    run(tool(build[0]), *build[1:], "-w", "-fno-builtin", "-xc", "-", "-o", binary, input=source)
    code = run(tool("llvm-objdump-19"), "--disassemble-symbols=main", binary).stdout
    targets = [int(at, 16) for at in re.findall(r"\t(?:call[lq]|bl)\t(\w+)", code)][-3:]
    run(tool("llvm-objcopy-19"), "--strip-all", binary)
    for distance in (0, 7):
        found = symbols_at(binary, [target + distance for target in targets])
        assert found == ["puts@plt", "putchar@plt", "getchar@plt"]


@pytest.mark.parametrize("flags", [(), CONTROL_FLOW])
def test_every_stub_that_objdump_names_agrees(tmp_path, flags):
    binary = build_app(tmp_path / "app", *flags)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run(tool("objdump"), "-d", binary).stdout, re.M)
    assert "__cxa_finalize@plt" in dict(stubs).values()  # which is in .plt.got
    assert symbols_at(binary, [int(at, 16) for at, _ in stubs]) == [name for _, name in stubs]


def doubling_name(levels):
    """Each parameter is a pair of the one before it."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1f1pIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits[:levels])


def test_names_are_demangled_or_left_alone(tmp_path):
    long_word = "x" * 2000
    expected = {
        "f": "f",
        "_Ready": "_Ready",
        "_Zebra": "_Zebra",
        "_ZN2ns3getERKSs": "ns::get(std::string const&)",
        "_ZN2ns3getEi.cold": "ns::get(int) [clone .cold]",
        f"_Z2000{long_word}v": f"{long_word}()",
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_ZN3app13Tree$LT$T$GT$4walk17h0123456789abcdefE.llvm.42": "app::Tree<T>::walk",
        "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
        doubling_name(1): "f(p<int, int>, p<p<int, int>, p<int, int> >)",
        doubling_name(36): doubling_name(36),
    }
    source = "".join(f'.type "{n}", @function\n"{n}": nop\n.size "{n}", 1\n' for n in expected)
    library = tmp_path / "lib.so"
    run(tool("gcc"), "-shared", "-xassembler", "-", "-o", library, input=source)
    places = names.functions(library)
    found, _ = leaves(recording_of(library, [places[name][0] for name in expected]), tmp_path)
    assert set(found) == set(expected.values())


def test_symbol_versions_are_dropped(tmp_path):
    source = '.globl "wait@@LIB_2.0"\n"wait@@LIB_2.0": nop\n.size "wait@@LIB_2.0", 1\n'
    (tmp_path / "versions").write_text("LIB_2.0 { global: *; };")
    flags = ("-shared", "-Wl,--version-script=versions", "-xassembler", "-")
    run(tool("gcc"), *flags, "-o", "lib.so", input=source, cwd=tmp_path)
    address, _ = names.functions(tmp_path / "lib.so")["wait@@LIB_2.0"]
    assert leaves(recording_of(tmp_path / "lib.so", [address]), tmp_path)[0] == {"wait": 1}


@pytest.mark.parametrize("flags", [(), ("-z",)])
def test_the_vdso_is_named_with_or_without_its_id(tmp_path, flags):
    source = "#include <time.h>\nint main(void) { for (int i = 0; i < 50000000; i++) time(0); }"
    run(tool("gcc"), "-xc", "-", "-o", tmp_path / "app", input=source)
    found, _ = leaves(perf_record(tmp_path / "perf.data", tmp_path / "app", flags=flags), tmp_path)
    assert any(stack.startswith("__vdso_time") for stack in found)


def test_the_vdso_of_another_machine_is_not_ours(tmp_path):
    recording = synth.Recording()
    recording.mmap(names.LOAD_ADDRESS, 8192, "[vdso]")
    for offset in range(0, 8192, 8):
        recording.sample(names.LOAD_ADDRESS + offset)
    assert leaves(recording, tmp_path)[0] == {"[vdso]": 1024}


def simpleperf_entry(version, path, symbol, address, size):
    """A table for a file whose code is at 0x5000 and at file offset 0x1000."""
    if version == 1:
        body = path + struct.pack("<xIQIQI", 2, 0x5000, 1, address, size) + symbol
        return body + struct.pack("<xQ", 0x1000)

    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def field(index, value):
        if isinstance(value, int):
            return number(index << 3) + number(value)
        return number(index << 3 | 2) + number(len(value)) + value

    stored = field(4, field(1, address) + field(2, size) + field(3, symbol))
    return field(1, path) + field(2, 2) + field(3, 0x5000) + stored + field(6, field(1, 0x1000))


@pytest.mark.parametrize(("version", "feature"), [(1, 128), (2, 132)])
def test_simpleperf_tables_name_files_that_are_absent(tmp_path, version, feature):
    recording = synth.Recording()
    entries = [
        simpleperf_entry(version, b"/system/libone.so.1", b"wrong", 0x5000, 0x1000),
        simpleperf_entry(version, b"/system/libone.so", b"_Z3runv", 0x5100, 0x10),
    ]
    recording.features[feature] = b"".join(struct.pack("<I", len(one)) + one for one in entries)
    recording.mmap(0x7000, 0x1000, "/system/libone.so", 0x1000)
    for address in (0x7100, 0x710F, 0x7110):
        recording.sample(address)
    found, warnings = leaves(recording, tmp_path)
    assert found == {"run()": 2, "[libone.so]": 1}
    assert "cannot find" not in warnings


def test_simpleperf_names_agree_with_its_own_report(tmp_path):
    recording = corpus("simpleperf/perf_with_jit_symbol.data")
    stacks, _ = folded(recording, "--symfs", tmp_path)
    expected = parse_folded(recording.with_suffix(".foldedstack").read_text())
    wanted = {name.removesuffix("_[j]") for stack in expected for name in stack} - {"unknown"}
    assert "java.lang.Thread.sleep" in wanted
    assert wanted <= {name for stack in stacks for name in stack}
