// A Go program with one hot call edge, two lines below the caller's func keyword.
package main

import "os"

//go:noinline
func callee(value uint64) uint64 {
	var table [64]uint64
	for i := 0; i < 2000; i++ {
		value = value*31 + table[value%64]
		table[i%64] = value
	}
	return value
}

//go:noinline
func caller(value uint64) uint64 {
	for i := 0; i < 60000; i++ {
		value = callee(value)
	}
	return value
}

func main() {
	if caller(uint64(len(os.Args))) == 42 {
		os.Exit(1)
	}
}
