package collect

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
)

// export prints the sealed document, and none of it if it is damaged.
func (j job) export(context.Context) error {
	rec, err := j.store.load()
	if errors.Is(err, fs.ErrNotExist) {
		return errWorkspace.because("nothing has been captured for this operation")
	} else if err != nil {
		return err
	}
	spools := map[string]*os.File{}
	defer func() {
		for _, f := range spools {
			_ = f.Close()
		}
	}()
	var whole runs
	start := extent{File: documentName, Length: math.MaxInt64} // to the end of the file
	for _, e := range append([]extent{start}, rec.Extents...) {
		if spools[e.File] == nil {
			if spools[e.File], err = os.OpenInRoot(j.store.result, e.File); err != nil {
				return err
			}
		}
		whole = append(whole, run{spools[e.File], e.Offset, e.Length})
	}
	sum, _, err := hashAll(whole.reader())
	if err != nil {
		return err
	}
	if sum != rec.DocumentSHA256 {
		return errRead.because("the sealed document does not match its receipt")
	}
	_, err = pump(j.stdout, whole.reader())
	return err
}
