package main

import "os"

type counter struct{ total int }

func (c *counter) add(value int) {
	c.total += value * c.total
}

//go:noinline
func sum[T ~int](c *counter, values []T) {
	for _, value := range values {
		c.add(int(value))
	}
}

func main() {
	c := counter{1}
	sum(&c, []int{len(os.Args), 2})
	os.Exit(c.total)
}
