// Spins three calls deep in a goroutine.
package main

var sink int

//go:noinline
func spin() {
	for i := 0; i < 100_000_000; i++ {
		sink += i
	}
}

//go:noinline
func middle() { spin() }

//go:noinline
func worker(done chan bool) {
	middle()
	done <- true
}

func main() {
	done := make(chan bool)
	go worker(done)
	<-done
}
