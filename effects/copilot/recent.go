package copilot

import "hash/maphash"

// recentLimit is far above the longest run of events that the runtime has been
// seen to send twice, which is the few thousand of one burst.
const recentLimit = 1 << 15

// seed keys this package's hashes. It never leaves the process, so nothing in
// the sandbox can aim at a collision.
var seed = maphash.MakeSeed()

// recentIDs remembers at least the last recentLimit IDs, and at most twice that.
type recentIDs struct {
	newer, older map[uint64]struct{}
}

// add reports whether id is new.
func (r *recentIDs) add(id string) bool {
	key := maphash.String(seed, id)
	_, inNewer := r.newer[key]
	_, inOlder := r.older[key]
	if inNewer || inOlder {
		return false
	}
	if r.newer == nil || len(r.newer) == recentLimit {
		r.newer, r.older = map[uint64]struct{}{}, r.newer
	}
	r.newer[key] = struct{}{}
	return true
}
