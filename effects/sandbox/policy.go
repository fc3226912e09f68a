package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// systemPaths are readable where they exist. The resolver's file is named
// because it is often a link into /run.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf", "/proc", "/sys", "/nix/store", "/snap",
	"/opt/google", "/opt/microsoft", "/var/cache/fontconfig", // Browsers.
}

var errThroughWorkspace = errors.New("it leads through a link in the workspace or another writable folder, which tools could point anywhere")

// zone is a resolved path that no grant may cover.
type zone struct{ path, name string }

// policy decides which paths may be granted. Landlock can only allow, so a
// directory that holds a zone is granted as its other entries.
type policy struct {
	workspace, state, lasting string
	allowWrite, neighbours    []string
	// closed zones are off limits with everything in them.
	closed []zone
	// shared zones are never granted whole, but single paths in them may be.
	shared []zone
	// links are those met on the way to a grant. At Full they are made again inside.
	links map[string]string
}

func newPolicy(options Options) (p policy, err error) {
	p.links, p.neighbours = map[string]string{}, options.neighbours
	if p.workspace, err = existingDir(options.Workspace); err != nil {
		return p, fmt.Errorf("the workspace: %w", err)
	}
	if p.state, err = existingDir(options.StateDir); err != nil {
		return p, fmt.Errorf("the state directory: %w", err)
	}
	for _, path := range options.AllowWrite {
		resolved, _, _ := files.Resolve(path) // allowToWrite reports a failure.
		p.allowWrite = append(p.allowWrite, resolved)
	}
	if p.lasting, err = p.resolve(cmp.Or(options.LastingDir, filepath.Join(p.state, "tools"))); err != nil {
		return p, fmt.Errorf("the tools' lasting directory: %w", err)
	}
	p.closed = []zone{{p.state, "the state directory"}, {p.lasting, "the tools' lasting directory"}, {"/dev", "the device directory"}}
	for _, secret := range append([]string{options.GitDir, options.CheckpointDir}, options.Secrets...) {
		if secret == "" {
			continue
		}
		path, err := p.resolve(secret)
		if errors.Is(err, fs.ErrPermission) {
			continue // What the host cannot reach, tools cannot.
		}
		if err != nil {
			return p, fmt.Errorf("cannot keep %s from tools: %w", secret, err)
		}
		p.closed = append(p.closed, zone{path, "the private path"})
	}
	p.shared = sharedZones()
	if err := p.whole(p.workspace); err != nil {
		return p, fmt.Errorf("cannot use %s as the workspace: %w; choose a folder of its own", p.workspace, err)
	}
	for _, path := range options.AllowWrite {
		if err := p.allowToWrite(path); err != nil {
			return p, fmt.Errorf("cannot let tools write %s: %w", path, err)
		}
	}
	return p, nil
}

func sharedZones() (zones []zone) {
	for _, z := range []zone{
		{os.Getenv("HOME"), "the user's home"}, {"/tmp", "the shared temporary directory"}, {"/var/tmp", "the shared temporary directory"},
	} {
		if path, err := existingDir(z.path); err == nil {
			zones = append(zones, zone{path, z.name})
		}
	}
	return zones
}

// allowToWrite is stricter than allow: a folder that can be written cannot be carved.
func (p policy) allowToWrite(path string) error {
	if _, err := p.allow(path); err != nil {
		return err
	}
	resolved, err := p.resolve(path)
	if files.Within(resolved, "/proc") || files.Within(resolved, "/sys") {
		return errors.New("it holds the kernel's settings")
	}
	return cmp.Or(err, p.whole(resolved))
}

// writable lists the places of the person's that tools can change.
func (p policy) writable() []string { return append([]string{p.workspace}, p.allowWrite...) }

func (p policy) isWritable(path string) bool {
	return within(path, p.writable()) || within(path, p.neighbours)
}

func within(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir != "" && files.Within(path, dir) })
}

func existingDir(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", path)
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// resolve follows the links in a path whose end need not exist. It refuses a
// link that tools can write, since the next start would grant its new target.
func (p policy) resolve(path string) (string, error) {
	path, links, err := files.Resolve(path)
	for _, link := range links {
		if p.isWritable(link.Path) {
			return "", errThroughWorkspace
		}
		p.links[link.Path] = link.Target
	}
	return path, err
}

// whole returns why a resolved path cannot be granted in one piece, if so.
func (p policy) whole(path string) error {
	for _, z := range slices.Concat(p.closed, p.shared) {
		switch {
		case z.path == path:
			return fmt.Errorf("it is %s %s", z.name, z.path)
		case files.Within(z.path, path):
			return fmt.Errorf("it contains %s %s", z.name, z.path)
		}
	}
	return nil
}

// allow returns the resolved paths that make path readable, but for the zones in it.
func (p policy) allow(path string) ([]string, error) {
	path, err := p.resolve(path)
	if err != nil || files.Within(path, p.workspace) {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	for _, z := range p.closed {
		if files.Within(path, z.path) {
			return nil, fmt.Errorf("it is part of %s %s", z.name, z.path)
		}
	}
	if isZone(p.shared, path) {
		return nil, fmt.Errorf("%w; name the folders in it that tools need", p.whole(path))
	}
	return p.carve(path), nil
}

func isZone(zones []zone, path string) bool {
	return slices.ContainsFunc(zones, func(z zone) bool { return z.path == path })
}

func (p policy) carve(path string) []string {
	if p.whole(path) == nil {
		return []string{path}
	}
	if isZone(p.closed, path) || isZone(p.shared, path) {
		return nil
	}
	var granted []string
	entries, _ := os.ReadDir(path) // What the host cannot list is not granted.
	for _, entry := range entries {
		// A link works if its target is granted, and must not grant it.
		child := filepath.Join(path, entry.Name())
		if entry.Type()&fs.ModeSymlink == 0 {
			granted = append(granted, p.carve(child)...)
		} else if target, err := os.Readlink(child); err == nil {
			p.links[child] = target
		}
	}
	return granted
}

// exact resolves the paths that a Program needs, which cannot be carved.
func (p policy) exact(paths []string) ([]string, error) {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		var err error
		if resolved[i], err = p.resolve(path); err == nil {
			_, err = os.Stat(resolved[i])
		}
		if err == nil {
			err = p.whole(resolved[i])
		}
		if err != nil {
			return nil, fmt.Errorf("cannot give the runtime %s: %w", path, err)
		}
	}
	return resolved, nil
}
