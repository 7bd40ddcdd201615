package main

// static int one(void) { return 1; }
import "C"

//go:noinline
func twice(value int) int { return 2 * value }

func main() { println(twice(int(C.one()))) }
