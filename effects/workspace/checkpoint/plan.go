package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// plan is what an undo will do.
type plan struct {
	root *os.Root
	// now is what stands at each path that was looked at. Below a link, nothing does.
	now map[string]*node
	// wanted is what will stand at the paths that change.
	wanted map[string]state
	// changed holds the paths that are not as the turn left them, and blocked those that are in the way.
	changed, blocked map[string]bool

	// steps lead from now to wanted, each folder before what it holds.
	steps  []change
	passed []string
}

// plan records what stands at the paths of a checkpoint, and works out the way back. It leaves all as it is.
func (s Store) plan(ctx context.Context, root *os.Root, target detail, conflicts Conflicts) (_ *plan, err error) {
	p := &plan{
		root: root, now: map[string]*node{".": {State: state{Mode: unix.S_IFDIR}}},
		wanted: map[string]state{}, changed: map[string]bool{}, blocked: map[string]bool{},
	}
	var files []unread
	opened := map[string]fs.FileMode{}
	defer func() { err = errors.Join(err, setModes(root, opened)) }()
	for _, ch := range target.Changes {
		n, err := p.look(ch.Path)
		if err != nil {
			return nil, err
		}
		// The turn may have taken away the permission to read it.
		if now := n.State; now.isClosed() && (ch.Unseen || now.Mode == ch.After.Mode) && root.Chmod(ch.Path, now.permissions()|ownerMayChange) == nil {
			opened[ch.Path] = now.permissions()
		}
		if n.State.isFile() && n.State.Size <= maxFileBytes {
			files = append(files, unread{ch.Path, n})
		}
	}
	if err := s.record(ctx, target.Site, files); err != nil {
		return nil, err
	}
	for _, ch := range target.Changes {
		p.judge(ch, conflicts)
	}
	for _, ch := range slices.Backward(target.Changes) {
		if err := p.vacate(ch.Path); err != nil {
			return nil, err
		}
	}
	for _, ch := range target.Changes {
		if p.wanted[ch.Path].exists() {
			p.reach(path.Dir(ch.Path))
		}
	}
	if len(p.changed)+len(p.blocked) > 0 {
		return nil, &ConflictError{slices.Sorted(maps.Keys(p.changed)), slices.Sorted(maps.Keys(p.blocked))}
	}
	for name, wanted := range p.wanted {
		p.steps = append(p.steps, change{Path: name, Before: p.now[name].State, After: wanted})
	}
	slices.SortFunc(p.steps, func(a, b change) int { return strings.Compare(a.Path, b.Path) })
	return p, nil
}

func (p *plan) look(name string) (*node, error) {
	if n := p.now[name]; n != nil {
		return n, nil
	}
	parent, err := p.look(path.Dir(name))
	if err != nil {
		return nil, err
	}
	n := &node{}
	if p.now[name] = n; !parent.State.isFolder() {
		return n, nil
	}
	info, err := p.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return n, nil
	} else if err != nil {
		return nil, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	n.State = stateOf(&unix.Stat_t{Mode: stat.Mode, Uid: stat.Uid, Gid: stat.Gid, Size: stat.Size})
	return n, nil
}

// judge decides whether one change is taken back.
func (p *plan) judge(ch change, conflicts Conflicts) {
	now := p.now[ch.Path].State
	asLeft := now.equal(ch.After) || now.isFolder() && ch.After.isFolder() && !ch.Before.isFolder() ||
		// What the turn left is not known, but nothing can be lost.
		(ch.Unseen || ch.After.unrecorded()) && (!now.exists() || now.sameContent(ch.Before)) ||
		// An undo that was cut short between a file and a folder leaves neither.
		!now.exists() && ch.Before.isFolder() != ch.After.isFolder()
	switch {
	case now.equal(ch.Before), now.isFolder() && ch.Before.isFolder() && !asLeft:
	case ch.Doubtful && conflicts == Refuse, now.unrecorded() && ch.After.unrecorded() && !ch.Before.exists():
		p.passed = append(p.passed, ch.Path)
	case now.unrecorded():
		p.blocked[ch.Path] = true
	case asLeft || conflicts == Overwrite:
		p.wanted[ch.Path] = ch.Before
	default:
		p.changed[ch.Path] = true
	}
}

// vacate keeps a folder that is to go, if it will still hold something, such as an ignored file.
func (p *plan) vacate(name string) error {
	wanted, changes := p.wanted[name]
	if !changes || wanted.isFolder() || !p.now[name].State.isFolder() {
		return nil
	}
	dir, err := p.root.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, inner := range names {
		inner = name + "/" + inner
		if next, changes := p.wanted[inner]; changes && !next.exists() || p.changed[inner] {
			continue
		}
		if wanted.exists() {
			p.blocked[inner] = true
		} else {
			delete(p.wanted, name)
		}
	}
	return err
}

// reach makes sure that a folder will be there, and not a link in its place.
func (p *plan) reach(dir string) {
	const usualFolder = unix.S_IFDIR | 0o755
	switch now := p.now[dir].State; {
	case p.wanted[dir].isFolder(), now.isFolder(), p.changed[dir]:
	case now.exists():
		p.blocked[dir] = true
	default:
		p.wanted[dir] = state{Mode: usualFolder, User: uint32(os.Geteuid()), Group: uint32(os.Getegid())}
		p.reach(path.Dir(dir))
	}
}
