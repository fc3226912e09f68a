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

var errIndex = errors.New("the index is damaged, split or of an unknown version")

type index struct {
	version uint32
	sparse  bool
	entries []entry
	// trees caches the IDs of folders. Without it, a commit writes them all anew.
	trees string
}

type entry struct {
	// head is the file's status, and then its object's ID.
	head        string
	flags, more uint16
	path        string
}

func (e entry) field(at int) uint32 { return binary.BigEndian.Uint32([]byte(e.head[at : at+4])) }

func (e entry) mode() uint32 { return e.field(modeAt) }

// parseIndex drops the extensions that git can do without, but for the trees.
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
		if x.sparse = x.sparse || name == "sdir"; size > len(rest)-8 || name != "sdir" && (name[0] < 'A' || name[0] > 'Z') {
			return index{}, errIndex
		}
		if name == "TREE" {
			x.trees = rest[8 : 8+size]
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
	if x.trees != "" {
		data = append(binary.BigEndian.AppendUint32(append(data, "TREE"...), uint32(len(x.trees))), x.trees...)
	}
	if x.sparse {
		data = append(data, "sdir\x00\x00\x00\x00"...)
	}
	sum := format.newHash()
	sum.Write(data)
	return sum.Sum(data)
}

// treesWithout returns the cache of trees, with the stale folders marked as such.
// The top one is "", and the others end in a slash.
func (x index) treesWithout(stale map[string]bool, format objectFormat) string {
	var out strings.Builder
	rest := x.trees
	var visit func(parent string) bool
	visit = func(parent string) bool {
		name, after, _ := strings.Cut(rest, "\x00")
		counts, after, _ := strings.Cut(after, "\n")
		var entries, folders, idBytes int
		if _, err := fmt.Sscan(counts, &entries, &folders); err != nil || entries >= 0 && len(after) < format.size {
			return false
		}
		if entries >= 0 {
			idBytes = format.size
		}
		path, id := strings.TrimPrefix(parent+name+"/", "/"), after[:idBytes]
		if rest = after[idBytes:]; stale[path] {
			entries, id = -1, ""
		}
		fmt.Fprintf(&out, "%s\x00%d %d\n%s", name, entries, folders, id)
		for range folders {
			if !visit(path) {
				return false
			}
		}
		return true
	}
	if !visit("") {
		return ""
	}
	return out.String()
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
