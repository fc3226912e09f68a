package collect

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// export prints the sealed document, and none of it if it is damaged.
func (j job) export(ctx context.Context) error {
	rec, err := j.store.load()
	if errors.Is(err, fs.ErrNotExist) {
		return errWorkspace.because("nothing has been captured for this operation")
	} else if err != nil {
		return err
	}
	if sum, err := j.store.copyDocument(io.Discard, rec); err != nil {
		return err
	} else if sum != rec.DocumentSHA256 {
		return errRead.because("the sealed document does not match its receipt")
	}
	j.awaitReader(ctx)
	_, err = j.store.copyDocument(j.stdout, rec)
	return err
}

// awaitReader keeps the document apart from the banner. Environment refuses the two in
// one piece, and closes stdin once it has the banner. Other readers may leave it open.
func (j job) awaitReader(ctx context.Context) {
	ctx, closed := context.WithTimeout(ctx, time.Second)
	go func() {
		defer closed()
		_, _ = io.Copy(io.Discard, j.stdin)
	}()
	<-ctx.Done()
}

func (s store) copyDocument(w io.Writer, rec record) (wire.Hash, error) {
	var parts []io.Reader
	for _, e := range append([]extent{{File: documentName, Length: math.MaxInt64}}, rec.Extents...) {
		f, err := os.OpenInRoot(s.result, e.File)
		if err != nil {
			return "", err
		}
		defer f.Close()
		parts = append(parts, io.NewSectionReader(f, e.Offset, e.Length))
	}
	return copyHashed(w, io.MultiReader(parts...))
}
