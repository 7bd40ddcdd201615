"""Writes executions as a processor would trace them: Intel PT, Arm SPE and ETMv4."""

import random
import struct
from dataclasses import dataclass

from support.executions import ENTER_GUEST, Before, address_of, transfers

PSB = b"\x02\x82" * 8
TIP, ENABLE, DISABLE, FUP = 0x0D, 0x11, 0x01, 0x1D
TSC_PER_CRYSTAL, MTC_SHIFT, BUS_RATIO = 50, 3, 20
MTC_TICKS = TSC_PER_CRYSTAL << MTC_SHIFT
TICKS_PER_INSTRUCTION = 3
RETURN_STACK = 64


@dataclass
class PtStyle:
    """What differs from one processor, or one way to record, to another."""

    has_clock: bool = True
    counts_cycles: bool = False
    compresses_returns: bool = True
    defers_targets: bool = False
    tnt_bits: int = 6
    psb_bytes: int = 2048
    traces_kernel: bool = False
    guest_tsc_offset: int = 0


class Pt:
    """The trace of one CPU. Its TSC counts nanoseconds."""

    def __init__(self, code, style=None, tsc=0):
        self.code, self.style, self.tsc = code, style or PtStyle(), tsc
        self.data = bytearray()
        self.bits, self.deferred, self.returns = [], [], []
        self.last_ip = 0
        self.last_psb = None
        self.is_guest = False
        self.mtc = self.cycles_at = 0

    def flush(self):
        value = int("1" + "".join(map(str, self.bits)), 2)
        if len(self.bits) > 6:
            self.data += b"\x02\xa3" + value.to_bytes(6, "little")
        elif self.bits:
            self.cycles()
            self.data.append(value << 1)
        deferred, self.bits, self.deferred = self.deferred, [], []
        for address in deferred:
            self.ip(TIP, address)

    def bit(self, is_taken):
        self.bits.append(int(is_taken))
        if len(self.bits) == self.style.tnt_bits:
            self.flush()

    def cycles(self, tsc=None):
        if not self.style.counts_cycles:
            return
        count, self.cycles_at = (tsc or self.tsc) - self.cycles_at, tsc or self.tsc
        self.data.append(3 | (count > 31) << 2 | (count & 31) << 3)
        count >>= 5
        while count:
            self.data.append((count > 127) | (count & 127) << 1)
            count >>= 7

    def ip(self, header, address):
        if address is None:
            self.data.append(header)
            return
        changed, self.last_ip = address ^ self.last_ip, address
        form, size = (1, 2) if changed < 1 << 16 else (2, 4) if changed < 1 << 32 else (3, 6)
        self.data += bytes([header | form << 5]) + address.to_bytes(8, "little")[:size]

    def packet(self, header, address):
        self.flush()
        self.cycles()
        self.ip(header, address)

    def pip(self):
        self.data += b"\x02\x43" + (0x1000 | self.is_guest).to_bytes(6, "little")

    def time(self):
        crystal, fast = divmod(self.tsc, TSC_PER_CRYSTAL)
        stated = self.tsc + self.is_guest * self.style.guest_tsc_offset
        self.data += b"\x19" + stated.to_bytes(7, "little")
        self.data += b"\x02\x73" + struct.pack("<HxH", crystal & 0xFFFF, fast)
        self.data += bytes([2, 3, BUS_RATIO, 0])
        self.mtc, self.cycles_at = crystal >> MTC_SHIFT, self.tsc

    def psb(self, address):
        self.flush()
        self.last_psb, self.last_ip, self.returns = len(self.data), 0, []
        self.data += PSB
        if self.style.has_clock:
            self.time()
        if self.style.traces_kernel:
            self.pip()
        self.data += b"\x99\x01"
        if address:
            self.ip(FUP, address)
        self.data += b"\x02\x23"

    def tick(self):
        mtc = (self.tsc + TICKS_PER_INSTRUCTION) // MTC_TICKS
        if self.style.has_clock and mtc != self.mtc:
            self.flush()
            self.cycles(mtc * MTC_TICKS)
            self.mtc = mtc
            self.data += bytes([0x59, mtc & 0xFF])
        self.tsc += TICKS_PER_INSTRUCTION

    def wait_until(self, tsc):
        """The processor says where its clock stands when it wakes."""
        self.tsc = tsc
        if self.style.has_clock and self.last_psb is not None:
            self.time()

    def overflow(self, address):
        """What follows starts at ADDRESS, with tracing on."""
        self.flush()
        self.data += b"\x02\xf3"
        self.returns, self.last_ip = [], address ^ 1 << 47
        self.ip(FUP, address)

    def branch(self, address, target):
        size, kind, direct = self.code[address]
        if kind == "call" and target != address + size:
            self.returns = [*self.returns[1 - RETURN_STACK :], address + size]
        expected = self.returns.pop() if kind == "return" and self.returns else None
        if kind == "if":
            self.bit(target != address + size)
        elif target == expected and self.style.compresses_returns:
            self.bit(True)
        elif self.style.defers_targets and self.bits and not direct and kind in ("jump", "call"):
            self.deferred.append(target)
        elif not direct:
            self.packet(TIP, target)

    def run(self, steps, is_enabled=False):
        """Adds an execution. It may stop anywhere, and another may go on from there."""
        for index, step in enumerate(steps[:-1]):
            following = steps[index + 1]
            if step is None or isinstance(step, str):
                is_enabled &= step is not None
                continue
            if not is_enabled:
                if self.last_psb is None:
                    self.psb(None)
                self.packet(ENABLE, address_of(step))
                is_enabled = True
            if isinstance(step, Before):
                self.packet(FUP, step.address)
            else:
                if len(self.data) - self.last_psb >= self.style.psb_bytes:
                    self.psb(step)
                self.tick()
            if isinstance(following, str):
                self.flush()
                self.is_guest, following = following == ENTER_GUEST, steps[index + 2]
                self.pip()
            if following is None:
                self.packet(DISABLE, None)
            elif isinstance(step, Before):
                self.packet(TIP, following)
            elif self.code[step].kind not in ("", "repeat"):
                self.branch(step, address_of(following))
        self.flush()
        return self


RETIRED, L1_ACCESS, L1_REFILL, TLB_ACCESS, TLB_WALK, NOT_TAKEN, MISPREDICTED = (
    1 << bit for bit in range(1, 8)
)
LLC_ACCESS, LLC_MISS, REMOTE = 1 << 8, 1 << 9, 1 << 10


def spe_address(index, address):
    level = 1 << 61 if address >> 63 else 0
    tags = 0 if index == 2 else 1 << 63 | level
    return bytes([0xB0 | index]) + struct.pack("<Q", address & (1 << 56) - 1 | tags)


def spe_record(pc, operation=b"\x48\x00", events=RETIRED, latency=9, tid=None, ticks=0, **more):
    """MORE: target, data, source, size (to pad it to)."""
    record = spe_address(0, pc)
    record += b"" if tid is None else b"\x64" + struct.pack("<I", tid)
    record += operation + b"\x52" + struct.pack("<H", events) + b"\x98" + struct.pack("<H", latency)
    for index, name in ((1, "target"), (2, "data")):
        record += spe_address(index, more[name]) if name in more else b""
    record += bytes([0x43, more["source"]]) if "source" in more else b""
    end = b"\x71" + struct.pack("<Q", ticks) if ticks else b"\x01"
    return record.ljust(more.get("size", 0) - len(end), b"\0") + end


def spe_branch(pc, target, is_taken=True, subclass=0, **more):
    events = RETIRED | (0 if is_taken else NOT_TAKEN)
    return spe_record(pc, bytes([0x4A, subclass]), events, target=target, **more)


def spe_sample(steps, code, period, ticks=0, seed=1, **more):
    """Records of about every PERIOD-th instruction, and the taken branches among them."""
    choose, records, taken = random.Random(seed), [], []
    for step, target, is_taken in transfers(steps, code):
        ticks += ticks and TICKS_PER_INSTRUCTION
        if not isinstance(step, int) or choose.random() * period >= 1:
            continue
        _, kind, direct = code[step]
        if kind in ("", "far"):
            records.append(spe_record(step, ticks=ticks, **more))
            continue
        subclass = (kind == "if") | (not direct) << 1
        records.append(spe_branch(step, target, is_taken, subclass, ticks=ticks, **more))
        taken += [(step, target)] * is_taken
    return records, taken


ETM_SYNC = bytes(11) + b"\x80\x01\x01\x00"


def etm_address(header, address):
    low = bytes([address >> 2 & 0x7F, address >> 9 & 0x7F])
    return bytes([header]) + low + (address >> 16).to_bytes(6, "little")


def etm_time(ticks):
    return b"\x02" + bytes(0x80 | ticks >> 7 * i & 0x7F for i in range(8)) + bytes([ticks >> 56])


def etm(steps, code, tid, ticks=0, sync_bytes=4096):
    """The packets of an execution in user space, for ETMv4 and ETE alike."""
    data, last_sync = bytearray(ETM_SYNC), 0
    context = b"\xb0" + struct.pack("<I", tid)
    for step, target, is_taken in transfers(steps, code):
        ticks += ticks and TICKS_PER_INSTRUCTION
        if step is None:
            data += b"\x04" + etm_address(0x85, target) + context + etm_time(ticks) * (ticks > 0)
        elif isinstance(step, Before):
            data += bytes([6, 14 << 1 | 1]) + etm_address(0x9D, step.address)
        elif code[step].kind == "far":
            data += bytes([6, 2 << 1 | 1]) + etm_address(0x9D, step + 4)
        elif code[step].kind:
            data.append(0xF6 | is_taken)
            data += b"" if code[step].target else etm_address(0x9D, target)
            if len(data) - last_sync >= sync_bytes:
                last_sync = len(data)
                data += ETM_SYNC + etm_address(0x85, target) + context
    return bytes(data)


def frames(sources):
    """Interleaves {trace id: bytes} in CoreSight's frames, each of which names its source."""
    data = bytearray()
    for at in range(0, max(map(len, sources.values())), 14):
        for trace_id, packets in sources.items():
            if at >= len(packets):
                continue
            # 0x70 is the packet that a decoder ignores. The last byte has the even bytes' low bits.
            frame = bytearray([trace_id << 1 | 1, *packets[at : at + 14].ljust(14, b"\x70"), 0])
            for place in range(2, 15, 2):
                frame[15] |= (frame[place] & 1) << place // 2
                frame[place] &= 0xFE
            data += frame
    return bytes(data)
