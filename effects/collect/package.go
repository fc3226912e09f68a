package collect

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// A package holds the content of a manifest's files, each after its length.
const (
	packageMagic       = "AWSCAP01"
	packageHeaderBytes = 12
	fileLengthBytes    = 8
)

// batchBytes is how much of a package one core checks at a time.
const batchBytes = 2 << 20

func (l fileList) packageHeader() []byte { return header(packageMagic, int64(len(l))) }

func lengthPrefix(size int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(size)) }

func (f *file) packedBytes() int64 { return fileLengthBytes + f.ByteLength }

func (l fileList) packageBytes() int64 {
	total := int64(packageHeaderBytes)
	for _, f := range l {
		total += f.packedBytes()
	}
	return total
}

// unpack notes where each file lies in a seed's package, and checks it on all cores.
func (l fileList) unpack(spool *os.File, size int64) error {
	if want := l.packageBytes(); want != size {
		return errRequest.because("the package has %d bytes, and its files need %d", size, want)
	}
	if err := expect(io.NewSectionReader(spool, 0, size), l.packageHeader(), "the package's header"); err != nil {
		return err
	}
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	offset, first := int64(packageHeaderBytes), 0
	for i := range l {
		l[i].spool, l[i].offset = spool, offset
		if offset += l[i].packedBytes(); offset-l[first].offset >= batchBytes || i == len(l)-1 {
			checks.Go(l[first : i+1].check)
			first = i + 1
		}
	}
	return checks.Wait()
}

// check compares each file with its SHA-256, and notes what Git would call it.
func (l fileList) check() error {
	in, buf := bufio.NewReaderSize(l.runs().reader(), 64<<10), make([]byte, 16<<10)
	content, blob := newMeter(), newBlobMeter()
	var both io.Writer = meters{content, blob}
	for i := range l {
		f := &l[i]
		if err := expect(in, lengthPrefix(f.ByteLength), "a file's length in the package"); err != nil {
			return err
		}
		content.restart()
		blob.restartBlob(f.ByteLength)
		if _, err := io.CopyBuffer(both, io.LimitReader(in, f.ByteLength), buf); err != nil {
			return err
		}
		if content.sum() != f.SHA256 {
			return errRequest.because("%.200q in the package does not match the manifest", f.Path)
		}
		f.blob = blob.blob()
	}
	return nil
}

// pack returns the files' package.
func (l fileList) pack() io.Reader {
	return io.MultiReader(bytes.NewReader(l.packageHeader()), l.runs().reader())
}

// run is a stretch of a spool.
type run struct {
	spool          *os.File
	offset, length int64
}

type runs []run

// runs says where the package is, after its header. Neighbours in a spool make one
// run, which saves a system call a file.
func (l fileList) runs() runs {
	var all runs
	for i := 0; i < len(l); {
		r := run{spool: l[i].spool, offset: l[i].offset}
		for ; i < len(l) && l[i].spool == r.spool && l[i].offset == r.offset+r.length; i++ {
			r.length += l[i].packedBytes()
		}
		all = append(all, r)
	}
	return all
}

func (all runs) reader() io.Reader {
	readers := make([]io.Reader, len(all))
	for i, r := range all {
		readers[i] = io.NewSectionReader(r.spool, r.offset, r.length)
	}
	return io.MultiReader(readers...)
}
