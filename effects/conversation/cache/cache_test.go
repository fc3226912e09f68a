package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/spec/wire"
)

// small makes a few hundred bytes go through every kind of merge.
var small = scheme{fanIn: 3, recompressBytes: 200, sealBytes: 300, pieceBytes: 400}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// store stands for Events, and remembers what a writer would.
type store struct {
	scheme  scheme
	objects map[wire.UUID][]byte
	writes  uint32
	chain   Chain
	log     []byte
	last    []Object
}

func newStore(s scheme) *store { return &store{scheme: s, objects: map[wire.UUID][]byte{}} }

func numbered(write uint32, part int) (id wire.UUID) {
	binary.BigEndian.PutUint32(id[:], write)
	binary.BigEndian.PutUint32(id[12:], uint32(part))
	return id
}

func turnOf(write uint32) wire.UUID { return numbered(write, 0xffff) }

func (s *store) prepare(t failer, delta []byte) (Chain, []Object) {
	t.Helper()
	s.writes++
	next, objects, err := s.scheme.append(s.chain, delta, turnOf(s.writes), func(part int) wire.UUID { return numbered(s.writes, part) })
	if err != nil {
		t.Fatalf("Append: %v", err)
	}
	return next, objects
}

func (s *store) append(t failer, delta []byte) {
	t.Helper()
	s.chain, s.last = s.prepare(t, delta)
	s.log = append(s.log, delta...)
	for _, o := range s.last {
		if len(o.Bytes) > MaxObjectBytes {
			t.Fatalf("an object has %d bytes", len(o.Bytes))
		}
		s.objects[o.ID] = o.Bytes
	}
}

func (s *store) read(_ context.Context, id wire.UUID) ([]byte, error) {
	if data, ok := s.objects[id]; ok {
		return data, nil
	}
	return nil, ErrMissing
}

func (s *store) load(t failer, from wire.UUID) Loaded {
	t.Helper()
	got, err := Load(context.Background(), from, s.read)
	if err != nil || !bytes.Equal(got.Log, s.log) || got.Covers != turnOf(s.writes) || got.Chain.Len() != len(s.log) {
		t.Fatalf("Load gave %d bytes as of %s, %v; want %d as of %s", len(got.Log), got.Covers, err, len(s.log), turnOf(s.writes))
	}
	return got
}

func (s *store) storedBytes() (total int) {
	for _, data := range s.objects {
		total += len(data)
	}
	return total
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // It never fails.
	return data
}

// turn makes 5 KB of events that, like the runtime's, differ mostly in their IDs.
func turn(random *rand.Rand) []byte {
	var events []byte
	for len(events) < 5000 {
		events = fmt.Appendf(events, `{"type":"assistant.message","data":{"content":"The tests pass.","model":"scripted",`+
			`"toolRequests":[],"turnId":"0","outputTokens":%d},"id":"%x%x","timestamp":"2026-01-02T10:08:31.165Z","parentId":"%x%x"}`+"\n",
			random.IntN(1000), random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
	}
	return events
}

func converse(t failer, turns int) *store {
	s, random := newStore(standard), rand.New(rand.NewPCG(1, 2))
	for range turns {
		s.append(t, turn(random))
	}
	return s
}

func TestWhatWasAppendedLoads(t *testing.T) {
	deltas := rapid.Custom(func(t *rapid.T) []byte {
		size := rapid.OneOf(rapid.IntRange(0, 20), rapid.IntRange(0, 1500)).Draw(t, "size")
		return bytes.Repeat(noise(rapid.Byte().Draw(t, "seed"), size), rapid.IntRange(1, 4).Draw(t, "repeats"))
	})
	rapid.Check(t, func(t *rapid.T) {
		s := newStore(small)
		for _, delta := range rapid.SliceOfN(deltas, 1, 40).Draw(t, "deltas") {
			if rapid.Bool().Draw(t, "a write fails first") {
				s.prepare(t, noise(0, 40))
			}
			s.append(t, delta)
			loaded := s.load(t, s.last[rapid.IntRange(0, len(s.last)-1).Draw(t, "newest")].ID)
			if rapid.Bool().Draw(t, "another host takes over") {
				s.chain = loaded.Chain
			}
		}
	})
}

func TestAnEmptyLogHasAHeadThatNoLaterOneNeeds(t *testing.T) {
	s := newStore(standard)
	s.append(t, nil)
	s.load(t, s.last[0].ID)
	clear(s.objects)
	s.append(t, []byte("first"))
	s.load(t, s.last[0].ID)
}

func TestALongConversationStaysCheap(t *testing.T) {
	s := converse(t, 500)
	s.load(t, s.last[0].ID)
	if stored, objects := s.storedBytes(), len(s.chain.pieces); stored > 5_000_000 || objects > concurrentReads {
		t.Errorf("500 turns stored %d bytes, and a resume reads %d objects", stored, objects)
	}
}

func TestLargeLogs(t *testing.T) {
	s := newStore(standard)
	s.append(t, noise(0, 10<<20))
	for i := range 100 {
		s.append(t, noise(byte(i), 100<<10))
		held := 0
		for _, p := range s.chain.pieces {
			held += len(p.frames)
		}
		if held >= MaxObjectBytes {
			t.Fatalf("the chain holds %d bytes", held)
		}
	}
	if objects := len(s.load(t, s.last[0].ID).Chain.pieces); objects > 32 {
		t.Errorf("a resume of 20 MB reads %d objects", objects)
	}
}

func TestLimits(t *testing.T) {
	id := func(part int) wire.UUID { return numbered(1, part) }
	full := Chain{[]piece{{reference: reference{Extent: extent{sealed, MaxLogBytes}}}}}
	if _, _, err := full.Append([]byte("x"), wire.UUID{}, id); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the length limit: %v", err)
	}
	if _, _, err := small.append(Chain{}, noise(0, maxPieces*small.pieceBytes), wire.UUID{}, id); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the object limit: %v", err)
	}
	largest := object{earlier: make([]reference, maxPieces), frames: make([]byte, standard.pieceBytes)}
	if size := len(largest.encode().Bytes); size > MaxObjectBytes {
		t.Errorf("the largest head has %d bytes", size)
	}
}

// sample has sealed, merged and fresh pieces, and its last write has two objects.
func sample(t failer) *store {
	s := newStore(small)
	s.append(t, noise(1, 500))
	for i := range 4 {
		s.append(t, fmt.Appendf(nil, "turn %d\n", i))
	}
	s.append(t, noise(2, 500))
	return s
}

func TestBadMaterialIsUnusable(t *testing.T) {
	head, part, early := numbered(6, 0), numbered(6, 1), numbered(1, 0)
	forge := func(s *store, change func(*object)) {
		o, err := decode(head, slices.Clone(s.objects[head]))
		if err != nil {
			t.Fatal(err)
		}
		change(o)
		s.objects[head] = o.encode().Bytes
	}
	for reason, damage := range map[string]func(*store){
		"not cache material":           func(s *store) { clear(s.objects[head]) },
		"in format 2":                  func(s *store) { s.objects[head][len(magic)] = 2 },
		"cannot be 30 bytes long":      func(s *store) { s.objects[head] = s.objects[head][:30] },
		"checksum does not match":      func(s *store) { s.objects[early][100]++ },
		head.String() + ": it is miss": func(s *store) { delete(s.objects, head) },
		"it is missing":                func(s *store) { delete(s.objects, early) },
		"not the object that the head": func(s *store) { s.objects[early] = s.objects[part] },
		"does not list it":             func(s *store) { forge(s, func(o *object) { o.earlier = nil }) },
		"manifest is malformed":        func(s *store) { forge(s, func(o *object) { o.earlier = make([]reference, maxPieces) }) },
		"too large":                    func(s *store) { forge(s, func(o *object) { o.manifest.Own.LogBytes = MaxLogBytes }) },
		"size exceeds":                 func(s *store) { forge(s, func(o *object) { o.manifest.Own.LogBytes-- }) },
		"got 1028 bytes, not 1029":     func(s *store) { forge(s, func(o *object) { o.manifest.Own.LogBytes++ }) },
	} {
		s := sample(t)
		damage(s)
		if _, err := Load(t.Context(), part, s.read); !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestAnOwnersErrorPassesThrough(t *testing.T) {
	s, down := sample(t), errors.New("owner unavailable")
	for _, p := range s.chain.pieces {
		_, err := Load(t.Context(), numbered(6, 1), func(ctx context.Context, id wire.UUID) ([]byte, error) {
			if id == p.ID {
				return nil, down
			}
			return s.read(ctx, id)
		})
		if !errors.Is(err, down) || err.Error() != down.Error() {
			t.Errorf("reading %s: got %v", p.ID, err)
		}
	}
}

// The fixture is what the first release stored. It is never regenerated.
func TestFormat1StillLoads(t *testing.T) {
	log, err := os.ReadFile("testdata/format1/log.bin")
	if err != nil {
		t.Fatal(err)
	}
	s := newStore(standard)
	for _, id := range []wire.UUID{numbered(1, 0), numbered(1, 1), numbered(4, 0), numbered(5, 0)} {
		if s.objects[id], err = os.ReadFile(filepath.Join("testdata/format1", id.String()+".bin")); err != nil {
			t.Fatal(err)
		}
	}
	s.log, s.writes = log, 5
	s.chain = s.load(t, numbered(5, 0)).Chain
	for range standard.fanIn {
		s.append(t, []byte("a later turn\n"))
	}
	s.load(t, s.last[0].ID)
}

func FuzzLoad(f *testing.F) {
	s, head := sample(f), numbered(6, 0)
	f.Add(s.objects[head][:len(s.objects[head])-len(digest{})])
	f.Fuzz(func(t *testing.T, body []byte) {
		// A right checksum lets the input through to the parser.
		sum := sha256.Sum256(body)
		fuzzed := &store{objects: maps.Clone(s.objects)}
		fuzzed.objects[head] = slices.Concat(body, sum[:])
		loaded, err := Load(t.Context(), head, fuzzed.read)
		if err != nil && !errors.Is(err, ErrUnusable) || len(loaded.Log) != loaded.Chain.Len() {
			t.Fatalf("got %d bytes, a chain of %d, and %v", len(loaded.Log), loaded.Chain.Len(), err)
		}
	})
}

func BenchmarkStore500Turns(b *testing.B) {
	var s *store
	for b.Loop() {
		s = converse(b, 500)
	}
	b.ReportMetric(float64(len(s.log)), "log-bytes")
	b.ReportMetric(float64(s.storedBytes()), "stored-bytes")
	b.ReportMetric(float64(len(s.chain.pieces)), "objects/resume")
}

func BenchmarkLoad500Turns(b *testing.B) {
	s := converse(b, 500)
	for b.Loop() {
		s.load(b, s.last[0].ID)
	}
}
