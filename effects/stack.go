package effects

// growStack makes a new goroutine's stack as large as a call to an owner needs.
// Left to itself it doubles three times, each time copying a deeper chain of frames.
//
//go:noinline
func growStack() {
	var room [12 << 10]byte
	occupy(room[:])
}

//go:noinline
func occupy([]byte) {}
