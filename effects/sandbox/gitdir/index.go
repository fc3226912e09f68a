package gitdir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// The layout of the index is that of gitformat-index(5).
const (
	indexHeaderBytes                  = 12
	mtimeAt, modeAt, sizeAt, objectAt = 8, 24, 36, 40

	assumeValid, extended, stageBits, lengthBits = 0x8000, 0x4000, 0x3000, 0x0fff
	skipWorktree                                 = 0x4000

	gitlinkMode = 0o160000
)

var errIndex = errors.New("the index is damaged or of an unknown version")

type index struct {
	version uint32
	sparse  bool
	entries []entry
	// shared names the file that has the other entries of a split index.
	shared string
}

type entry struct {
	// head is the file's status, and then its object's ID.
	head        string
	flags, more uint16
	path        string
}

func (e entry) field(at int) uint32 { return binary.BigEndian.Uint32([]byte(e.head[at : at+4])) }

func (e entry) mode() uint32 { return e.field(modeAt) }

// parseIndex drops the extensions that git can do without. A false cache of
// trees could make the person's next commit hold anything.
func parseIndex(data []byte, format objectFormat) (index, error) {
	if data == nil {
		return index{version: 2}, nil
	}
	if len(data) < indexHeaderBytes+format.size || string(data[:4]) != "DIRC" {
		return index{}, errIndex
	}
	x := index{version: binary.BigEndian.Uint32(data[4:])}
	// One copy, of which every entry's strings are parts.
	rest, previous := string(data[indexHeaderBytes:len(data)-format.size]), ""
	number := func(text string) uint16 { return uint16(text[0])<<8 | uint16(text[1]) }
	pathBytes := 0
	for range binary.BigEndian.Uint32(data[8:]) {
		at := objectAt + format.size
		if len(rest) < at+4 || x.version < 2 || x.version > 4 {
			return index{}, errIndex
		}
		e := entry{head: rest[:at], flags: number(rest[at:])}
		if at += 2; e.flags&extended != 0 {
			e.more, at = number(rest[at:]), at+2
		}
		if x.version == 4 {
			strip, n := readOffset(rest[at:])
			if n == 0 || strip > len(previous) {
				return index{}, errIndex
			}
			e.path, at = previous[:len(previous)-strip], at+n
		}
		length := strings.IndexByte(rest[at:], 0)
		end := at + length + 1
		if x.version < 4 {
			end = (at + length + 8) &^ 7
		}
		if length < 0 || end > len(rest) || pathBytes > maxFileBytes {
			return index{}, errIndex
		}
		e.path += rest[at : at+length]
		e.flags &^= extended | lengthBits
		x.entries, rest, previous, pathBytes = append(x.entries, e), rest[end:], e.path, pathBytes+len(e.path)
	}
	for len(rest) >= 8 {
		name, size := rest[:4], int(binary.BigEndian.Uint32([]byte(rest[4:8])))
		switch {
		case size > len(rest)-8:
			return index{}, errIndex
		case name == "sdir":
			x.sparse = true
		case name == "link" && size >= format.size:
			x.shared = fmt.Sprintf("sharedindex.%x", rest[8:8+format.size])
		case name[0] < 'A' || name[0] > 'Z':
			return index{}, errIndex
		}
		rest = rest[8+size:]
	}
	return x, nil
}

// readOffset reads git's own kind of variable-length number, and its length.
func readOffset(text string) (value, length int) {
	for i := range min(len(text), 4) {
		if value |= int(text[i] & 0x7f); text[i] < 0x80 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}

// encode writes version 2, or 3 if an entry needs it.
func (x index) encode(format objectFormat) []byte {
	data := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x02"), uint32(len(x.entries)))
	for _, e := range x.entries {
		start, flags := len(data), e.flags|uint16(min(len(e.path), lengthBits))
		data = append(data, e.head...)
		if e.more == 0 {
			data = binary.BigEndian.AppendUint16(data, flags)
		} else {
			data = binary.BigEndian.AppendUint32(data, uint32(flags|extended)<<16|uint32(e.more))
			data[7] = 3
		}
		data = append(data, e.path...)
		data = append(data, bytes.Repeat([]byte{0}, 8-(len(data)-start)%8)...)
	}
	if x.sparse {
		data = append(data, "sdir\x00\x00\x00\x00"...)
	}
	sum := format.newHash()
	sum.Write(data)
	return sum.Sum(data)
}

// gitlinks lists the submodules.
func (x index) gitlinks() (paths []string) {
	for _, e := range x.entries {
		if e.mode() == gitlinkMode {
			paths = append(paths, e.path)
		}
	}
	return paths
}

// filesIn lists the tracked files below dir, of a work tree at top.
func (x index) filesIn(top, dir string) (names []string) {
	prefix, _ := filepath.Rel(top, dir)
	for _, e := range x.entries {
		if name, ok := strings.CutPrefix(e.path, prefix+"/"); ok {
			names = append(names, name)
		}
	}
	return names
}
