package sim

import (
	"hash/maphash"
	"slices"
)

// digest stands for a world, apart from its reserve.
type digest [2]uint64

// seen is the set of states that have been reached.
type seen struct {
	seeds [2]maphash.Seed
	// states gives the place of a state's reserve in reserves. A world that
	// was seen with several reserves has them under consecutive digests.
	states   map[digest]uint32
	reserves []reserve
}

func newSeen() seen {
	return seen{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, states: map[digest]uint32{}}
}

func (s *seen) digest(key []byte) digest {
	return digest{maphash.Bytes(s.seeds[0], key), maphash.Bytes(s.seeds[1], key)}
}

// find reports whether a world was seen with at least this reserve, or else where it goes.
func (s *seen) find(d digest, r *reserve) (digest, bool) {
	for ; ; d[1]++ {
		if place, taken := s.states[d]; !taken || s.reserves[place].covers(r) {
			return d, taken
		}
	}
}

func (s *seen) has(d digest, r *reserve) bool {
	_, known := s.find(d, r)
	return known
}

// add reports whether the state is new.
func (s *seen) add(d digest, r *reserve) bool {
	d, known := s.find(d, r)
	if known {
		return false
	}
	place := slices.Index(s.reserves, *r)
	if place < 0 {
		place, s.reserves = len(s.reserves), append(s.reserves, *r)
	}
	s.states[d] = uint32(place)
	return true
}
