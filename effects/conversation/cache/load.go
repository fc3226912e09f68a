package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/spec/wire"
)

// concurrentReads lets a log of a few hundred turns arrive in one round trip.
const concurrentReads = 24

var (
	// ErrMissing is what a Reader returns, or wraps, for an ID that holds nothing.
	ErrMissing = errors.New("it is missing")
	// ErrUnusable means that the cache cannot give the log; the journal has to.
	ErrUnusable = errors.New("the cache is unusable")
)

// Reader fetches one object and gives up its bytes. It is called concurrently.
type Reader = func(ctx context.Context, id wire.UUID) ([]byte, error)

// Loaded is a log that was read back.
type Loaded struct {
	Log []byte
	// Covers is the last turn in Log, or the zero UUID.
	Covers wire.UUID
	// Chain continues Log.
	Chain Chain
}

// Load reads the log as of the write that the object newest belongs to. Every
// fault of the material is an ErrUnusable that gives the reason; an error of
// read, other than ErrMissing, is returned as it is.
func Load(ctx context.Context, newest wire.UUID, read Reader) (Loaded, error) {
	head, err := fetchHead(ctx, newest, read)
	if err != nil {
		return Loaded{}, err
	}
	pieces := make([]piece, len(head.earlier), len(head.earlier)+1)
	for i, ref := range head.earlier {
		pieces[i].reference = ref
	}
	pieces = append(pieces, head.ownPiece())
	size := Chain{pieces}.Len()
	if size > MaxLogBytes {
		return Loaded{}, unusable(head.id, ErrTooLarge)
	}
	if err := fetchFrames(ctx, pieces[:len(head.earlier)], read); err != nil {
		return Loaded{}, err
	}
	log, err := decompress(concat(pieces), size)
	if err != nil {
		return Loaded{}, unusable(head.id, fmt.Errorf("its log does not decompress: %w", err))
	}
	return Loaded{Log: log, Covers: head.manifest.Covers, Chain: chainOf(pieces)}, nil
}

func unusable(id wire.UUID, reason error) error {
	return fmt.Errorf("%w: object %s: %w", ErrUnusable, id, reason)
}

func fetch(ctx context.Context, id wire.UUID, read Reader) (*object, error) {
	data, err := read(ctx, id)
	if errors.Is(err, ErrMissing) {
		return nil, unusable(id, err)
	}
	if err != nil {
		return nil, err
	}
	o, err := decode(id, data)
	if err != nil {
		return nil, unusable(id, err)
	}
	return o, nil
}

func fetchHead(ctx context.Context, newest wire.UUID, read Reader) (*object, error) {
	part, err := fetch(ctx, newest, read)
	if err != nil || part.isHead() {
		return part, err
	}
	head, err := fetch(ctx, part.head, read)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(head.earlier, func(ref reference) bool { return ref.ID == newest }) {
		return nil, unusable(newest, errors.New("the head that it names does not list it"))
	}
	return head, nil
}

func fetchFrames(ctx context.Context, pieces []piece, read Reader) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReads)
	for i := range pieces {
		p := &pieces[i]
		group.Go(func() error {
			o, err := fetch(ctx, p.ID, read)
			if err != nil {
				return err
			}
			if o.digest != p.Digest {
				return unusable(p.ID, errors.New("it is not the object that the head lists"))
			}
			p.frames = o.frames
			return nil
		})
	}
	return group.Wait()
}
