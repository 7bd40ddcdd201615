// Works in goroutines and in C, recovers from faults, and changes its user in all threads.
package main

// static unsigned mix(unsigned n) { volatile unsigned s = 0; while (n--) s += n; return s; }
import "C"

import (
	"fmt"
	"os"
	"sync"
	"syscall"
)

//go:noinline
func hot(rounds int, divisor int) (sum int) {
	defer func() { recover() }()
	for i := 0; i < rounds; i++ {
		sum += len(make([]byte, i%64)) + i%7
	}
	var nothing *int
	if rounds%2 == 0 {
		return *nothing
	}
	return sum / divisor
}

func main() {
	var group sync.WaitGroup
	sums := make([]int, 4)
	for worker := range sums {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			for i := 0; i < 1000; i++ {
				sums[worker] += hot(3000+i, 0) + int(C.mix(1000))
			}
		}(worker)
	}
	fmt.Println(syscall.Setuid(os.Getuid()))
	group.Wait()
	fmt.Println(sums)
}
