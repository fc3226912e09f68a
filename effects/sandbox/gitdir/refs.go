package gitdir

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// symbolic begins the value of a ref that names another.
const symbolic = "ref: "

// refs has the values of refs by name: an object's ID, or symbolic and a name.
type refs map[string]string

// badName matches what git check-ref-format refuses.
var badName = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|/[./]|\.lock(/|$)|[./]$`)

func validName(name string) bool {
	return strings.HasPrefix(name, "refs/") && !badName.MatchString(name)
}

// packedFile identifies one version of a packed-refs.
type packedFile struct {
	tree  tree
	stamp stamp
}

// readPacked parses each version of the file once. The result must not be changed.
func (r *review) readPacked(t tree, dir string) refs {
	info, err := t.Lstat(dir + "/packed-refs")
	if err != nil {
		return nil
	}
	version := packedFile{t, stampOf(info)}
	if r.packed[version] == nil {
		data, _ := t.read(dir + "/packed-refs")
		r.packed[version] = refs{}
		for line := range strings.Lines(string(data)) {
			if id, name, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " "); ok && id != "#" {
				r.packed[version][name] = id
			}
		}
	}
	return r.packed[version]
}

func (r *review) readRef(t tree, dir, name string) string {
	if data, _ := t.read(dir + "/" + name); data != nil {
		return string(bytes.TrimSpace(data))
	}
	return r.readPacked(t, dir)[name]
}

// readRefs reads all the refs of a git directory, whose files are listed.
func (r *review) readRefs(t tree, dir string, listed listing) refs {
	all := refs{}
	maps.Copy(all, r.readPacked(t, dir))
	for path, file := range listed {
		if name, ok := strings.CutPrefix(path, dir+"/"); ok && strings.HasPrefix(name, "refs/") && file.Mode.IsRegular() {
			all[name] = r.readRef(t, dir, name)
		}
	}
	return all
}

// clashes reports whether name cannot stand beside the refs, as a/b cannot beside a.
func (all refs) clashes(name string) bool {
	for other := range all {
		if other != name && (files.Within(name, other) || files.Within(other, name)) {
			return true
		}
	}
	return false
}

// setRef writes a ref of the site, whose lock the caller holds. Empty removes it.
func (r *repository) setRef(name, value string) error {
	path := r.dir + "/" + name
	if value == "" {
		return r.write(path, nil)
	}
	if r.readRef(r.target, r.dir, name) == value {
		return nil
	}
	return r.write(path, []byte(value+"\n"))
}

// rescue gives a commit a name, so that git never discards it.
func (r *repository) rescue(prefix, id string) (string, error) {
	name := prefix + id[:12]
	return name, r.locked(r.dir+"/"+name, func() error {
		if r.readRef(r.target, r.dir, name) != "" {
			return nil
		}
		return r.setRef(name, id)
	})
}

// repack writes packed-refs anew in an exposed site, with the wanted value of each
// ref that tools left otherwise. The rest is as it is by now, since the person's git
// may be packing. The header and peeled values go: false ones would hide refs from git.
func (r *repository) repack(is, wanted refs) error {
	path := r.dir + "/packed-refs"
	if r.Covered || r.unchanged(path) {
		return nil
	}
	return r.locked(path, func() error {
		packed, present := []byte{}, r.readPacked(r.tools, r.dir)
		for _, name := range keysOf(r.readPacked(r.base, r.dir), present) {
			id := present[name]
			if wanted[name] != is[name] {
				id = wanted[name]
			}
			if r.format.isID(id) && validName(name) {
				packed = fmt.Appendf(packed, "%s %s\n", id, name)
			}
		}
		return r.write(path, packed)
	})
}

// orNotice turns a lock that the person's git holds into a notice.
func (r *repository) orNotice(path string, err error) error {
	if errors.Is(err, errLocked) {
		r.notices.add("the agent's change to %q was left out, because %v.", path, errLocked)
		return nil
	}
	return err
}
