package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/agenthost/agenthost/cmd/internal/owners/embedded"
	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/wire"
)

// Dir is a stack's state folder, as an absolute path without links. Tools cannot read it.
type Dir string

const (
	// ControlFile is the entry by which other commands find a running stack.
	ControlFile = "control.json"
	lockFile    = "lock"
	devFile     = "dev.json"
	hostLogFile = "host.log"
	ownersDir   = "owners"
	hostsDir    = "host-state"
	toolsDir    = "tool-state"
	historyFile = "chat-history.json"
	undoDir     = "checkpoints"
)

// A state folder may be one of the person's own, so a delete removes only what is named here.
var (
	// ownEntries are those of one conversation, beside its database, log, record and lock.
	ownEntries = []string{devFile, ControlFile, hostsDir, toolsDir, undoDir, toolPinsFile, toolPinsFile + ".lock"}
	// sharedEntries are in a [Home], and go with its last conversation.
	sharedEntries = []string{gitDir, mcpDir, historyFile}
)

// ResolveDir returns dir, or the workspace's own folder under the user's state folder if dir is "".
func ResolveDir(dir, workspace string) (Dir, error) {
	if dir == "" {
		root, err := stateRoot()
		if err != nil {
			return "", fmt.Errorf("there is no default for --dir: %w", err)
		}
		if workspace, err = resolveWorkspace(workspace); err != nil {
			return "", err
		}
		dir = filepath.Join(root, fmt.Sprintf("%.32s-%.12s", filepath.Base(workspace), wire.HashText(workspace)))
	}
	resolved, _, err := files.Resolve(dir)
	if err != nil {
		return "", fmt.Errorf("the state folder %s: %w", dir, err)
	}
	return Dir(resolved), nil
}

func stateRoot() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "agenthost"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "agenthost"), err
}

func resolveWorkspace(workspace string) (string, error) {
	workspace = cmp.Or(workspace, ".")
	info, err := os.Stat(workspace)
	if err != nil {
		return "", fmt.Errorf("the workspace: %w", err)
	}
	if !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder", workspace)
	}
	resolved, _, err := files.Resolve(workspace)
	return resolved, err
}

// File returns the path of an entry of the folder.
func (d Dir) File(name string) string { return filepath.Join(string(d), name) }

// History is where chat keeps what is typed, in any of the conversations.
func (h Home) History() string { return Dir(h).File(historyFile) }

// HostLog is where hosts log unless [Options.HostLog] is set.
func (d Dir) HostLog() string { return d.File(hostLogFile) }

// DevFile is where `agentctl dev` publishes its [Endpoint].
func (d Dir) DevFile() string { return d.File(devFile) }

// Checkpoints holds what the conversation's turns have changed.
func (d Dir) Checkpoints() checkpoint.Store { return checkpoint.Store(d.File(undoDir)) }

func (d Dir) owners() string { return d.File(ownersDir) }

// hostStates holds the private state folder of each running host.
func (d Dir) hostStates() string { return d.File(hostsDir) }

// RequireOutside refuses a state folder that tools could read. Both paths must be free of links.
func (d Dir) RequireOutside(workspace string) error {
	if files.Within(string(d), workspace) {
		return fmt.Errorf("the state folder %s is inside the workspace %s, where tools could read its secrets; choose another --dir or --workspace", d, workspace)
	}
	return nil
}

// requireOwn refuses a folder that no stack has used, if a stack would replace something in it.
func (d Dir) requireOwn() error {
	for _, name := range slices.Concat(ownEntries, []string{recordFile}) {
		// The lock is looked for last, since a stack that is starting makes it first.
		if path := d.File(name); exists(path) && !exists(d.owners()) && !exists(d.File(lockFile)) && !d.isLinkToOther(path) {
			return fmt.Errorf("%s is not agentctl's, and would be replaced; choose another --dir", path)
		}
	}
	return nil
}

// isLinkToOther recognises what [Stack.LinkDevFile] makes.
func (d Dir) isLinkToOther(path string) bool {
	target, _ := os.Readlink(path)
	return files.Within(target, d.File(othersDir))
}

// requireWhole refuses a folder that has lost its database. A stack starts its hosts' log only after that is made.
func (d Dir) requireWhole() error {
	if exists(d.HostLog()) && exists(d.File(lockFile)) {
		return advise(embedded.Check(d.owners()))
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// lock creates the folder and takes it for this process, or fails with [ErrInUse].
// It waits a moment, for a reader or a stack that is just ending.
func (d Dir) lock(ctx context.Context) (unlock func() error, err error) {
	const patience, retry = 500 * time.Millisecond, 10 * time.Millisecond
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := flock.New(d.File(lockFile))
	if _, err = lock.TryLockContext(ctx, retry); errors.Is(err, context.DeadlineExceeded) {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("the state folder %s: %w", d, err)
	}
	return lock.Close, nil
}

// Publish replaces a JSON file in one step, readable by this user alone. It does
// not wait for the disk, since the file means nothing once this process has ended.
func Publish[T any](path string, value T, layout ...json.Options) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".publish-")
	if err != nil {
		return err
	}
	err = json.MarshalEncode(jsontext.NewEncoder(file, layout...), value)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
