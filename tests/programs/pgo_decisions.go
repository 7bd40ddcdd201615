// Calls of every kind, each either plainly hot or never made, with callees that are too large to
// be inlined without a profile. With an argument, it writes Go's own profile there.
package main

import (
	"os"
	"runtime/pprof"
	"syscall"
)

var sink uint64

func stir(x uint64) uint64 {
	x ^= x >> 33
	x *= 0xff51afd7ed558ccd
	x ^= x >> 29
	x *= 0xc4ceb9fe1a85ec53
	x ^= x >> 31
	x += x << 7
	return x ^ x>>13
}

func leaf(x uint64) uint64 { return stir(stir(stir(x))) }

func twice(x uint64) uint64 { return stir(stir(stir(x + 1))) }

func cold(x uint64) uint64 { return stir(stir(stir(x + 2))) }

func generic[T ~uint64](x T) T { return T(stir(stir(stir(uint64(x) + 3)))) }

func byValue(x uint64) uint64 { return stir(stir(stir(x + 4))) }

type mixer interface{ mix(uint64) uint64 }

type pointer struct{ seed uint64 }

func (p *pointer) mix(x uint64) uint64 { return stir(stir(stir(x + p.seed))) }

// An interface calls this method through a wrapper, which Go's own profile leaves out.
type value struct{ seed, salt uint64 }

func (v value) mix(x uint64) uint64 { return stir(stir(stir(x + v.seed + v.salt))) }

// And this one is inlined into its wrapper.
type small struct{ seed, salt uint64 }

func (s small) mix(x uint64) uint64 { return stir(x) / (s.seed | 1) }

type embedding struct {
	padding uint64
	pointer
}

const turns = 200000

//go:noinline
func direct() {
	for i := uint64(0); i < turns; i++ {
		sink = leaf(sink)
		sink = twice(sink)
		sink = generic(sink)
		sink = twice(sink)
		if i > turns {
			sink = cold(sink)
		}
	}
}

//go:noinline
func indirect(first, second, third, fourth mixer, function func(uint64) uint64) {
	for i := 0; i < turns; i++ {
		sink = first.mix(sink)
		sink = second.mix(sink)
		sink = third.mix(sink)
		sink = fourth.mix(sink)
		sink = function(sink)
	}
}

func main() {
	if len(os.Args) > 1 {
		file, _ := os.Create(os.Args[1])
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	for usage := (syscall.Rusage{}); usage.Utime.Sec < 3; syscall.Getrusage(0, &usage) {
		direct()
		indirect(&pointer{1}, value{2, 3}, small{4, 5}, &embedding{}, byValue)
	}
}
