// Package cores decides how many cores the process runs Go code on.
//
// A turn is a chain of short steps. With a second P, each step wakes a thread
// that spins looking for work, on the core that the native runtime needs. So a
// host runs on one, and borrows the others for hashing.
package cores

import (
	"runtime"
	"sync"
)

var (
	all = runtime.GOMAXPROCS(0)

	mu        sync.Mutex
	borrowers int
	resting   = all
)

// Conserve keeps the process to one core whenever none is borrowed.
func Conserve() { change(func() { resting = 1 }) }

// Borrow makes every core available until release is called, once, and says how
// many there are. One more P stays free beside them: while every P is busy, Go
// looks at the network only every 10 ms.
func Borrow() (count int, release func()) {
	change(func() { borrowers++ })
	return all, func() { change(func() { borrowers-- }) }
}

func change(edit func()) {
	mu.Lock()
	defer mu.Unlock()
	if edit(); borrowers > 0 {
		runtime.GOMAXPROCS(all + 1)
	} else {
		runtime.GOMAXPROCS(resting)
	}
}
