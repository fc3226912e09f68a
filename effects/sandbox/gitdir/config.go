package gitdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// keyRule lists keys that tools may set, and the values that they may give.
type keyRule struct {
	keys, values func(string) bool
	when         condition
}

type condition int

const (
	always condition = iota
	// ifUnset keeps tools from sending the person's next push elsewhere.
	ifUnset
	// ifNew is for what git init writes.
	ifNew
)

func allowing(when condition, keys, values string) keyRule {
	return keyRule{whole(keys), whole(values), when}
}

const (
	word      = `\w[\w.-]*`
	remoteURL = `(https?|ssh|git)://\w[^\s]*|(` + word + `@)?` + word + `:/?[\w~][^\s]*|/.*`
)

var keyRules = []keyRule{
	allowing(always, `user\.(name|email)|branch\..+\.description`, `(?s).*`),
	allowing(always, `branch\..+\.(merge|vscode-merge-base)`, `[\w./-]+`),
	allowing(always, `branch\..+\.(remote|pushremote)`, `\.|`+word),
	allowing(always, `(branch\..+|pull)\.rebase|pull\.ff|core\.(autocrlf|eol|filemode)|submodule\..+\.active`, `\w*`),
	allowing(ifUnset, `(remote|submodule)\..+\.url`, remoteURL),
	allowing(ifUnset, `remote\..+\.fetch`, `\+?refs/[\w./*-]+:refs/remotes/[\w./*-]+`),
	allowing(ifUnset, `core\.worktree`, `(\.\./)+[^\n]+`),
	allowing(ifNew, `core\.(repositoryformatversion|bare|logallrefupdates|ignorecase|symlinks|precomposeunicode)|`+
		`extensions\.(objectformat|refstorage)|remote\..+\.(promisor|partialclonefilter|tagopt)|submodule\.active`, `[\w:=.-]*`),
}

// config has the values of a configuration file by key, without its includes.
type config map[string][]string

func (p program) parse(file []byte) (config, error) {
	c := config{}
	if len(file) == 0 {
		return c, nil
	}
	out, err := p.run(nil, string(file), "config", "--file", "-", "--no-includes", "--list", "-z")
	for entry := range strings.SplitSeq(out, "\x00") {
		if key, value, hasValue := strings.Cut(entry, "\n"); hasValue {
			c[key] = append(c[key], value)
		} else if key != "" {
			c[key] = append(c[key], "true")
		}
	}
	return c, err
}

// reviewSettings lets tools set listed keys, and remove only a branch's.
func (r *repository) reviewSettings() error {
	path := r.dir + "/config"
	if len(r.changes[settings]) == 0 || r.unchanged(path) {
		return nil
	}
	return r.orNotice(path, r.locked(path, func() error {
		return r.update(path, func(v versions) []byte {
			merged, refused := r.mergeSettings(v)
			if refused {
				r.refuse(path)
			}
			return merged
		})
	}))
}

func (r *repository) mergeSettings(v versions) (merged []byte, refused bool) {
	was, errBase := r.git.parse(v.base)
	is, errTools := r.git.parse(v.tools)
	person, errPerson := was, error(nil)
	if !same(v.person, v.base) {
		person, errPerson = r.git.parse(v.person)
	}
	if errors.Join(errBase, errTools, errPerson) != nil {
		return v.person, true
	}
	accepted, whole := config{}, same(v.person, v.base)
	for _, key := range keysOf(was, is) {
		switch {
		case slices.Equal(was[key], is[key]):
		case is[key] == nil:
			isBranch := strings.HasPrefix(key, "branch.")
			if isBranch && r.mayUnset(key) && slices.Equal(was[key], person[key]) {
				accepted[key] = nil
			} else {
				whole, refused = false, refused || !isBranch
			}
		case !r.maySet(key, was, is):
			whole, refused = false, true
		case slices.Equal(was[key], person[key]):
			accepted[key] = is[key]
		}
	}
	if whole {
		return v.tools, false
	}
	merged, err := r.git.set(filepath.Join(r.Guard.dir, "config"), v.person, accepted)
	if err != nil {
		return v.person, true
	}
	return merged, refused
}

// mayUnset is false for the settings that went with a branch that will be put back.
func (r *repository) mayUnset(key string) bool {
	name := "refs/heads/" + strings.TrimPrefix(key[:strings.LastIndexByte(key, '.')], "branch.")
	old := r.readRef(r.base, r.dir, name)
	return old != "" && r.after.has(r.dir+"/config") && (r.mayDrop(name, old) || r.readRef(r.tools, r.dir, name) != "" && !r.logErased(name))
}

func (r *repository) maySet(key string, was, is config) bool {
	i := slices.IndexFunc(keyRules, func(rule keyRule) bool { return rule.keys(key) })
	if i < 0 || keyRules[i].when == ifUnset && was[key] != nil || keyRules[i].when == ifNew && !r.isNew(r.dir) {
		return false
	}
	for _, value := range is[key] {
		switch {
		case !keyRules[i].values(value):
			return false
		case strings.HasSuffix(key, ".url") && filepath.IsAbs(value):
			// Git runs the hooks of what it pushes to, so a path must lead to a site that stays.
			if dotGit := r.Workspace + "/.git"; !slices.Contains(r.record.Found, dotGit) ||
				!slices.Contains([]string{r.Workspace, r.Workspace + "/.", dotGit, r.Workspace + "/./.git"}, strings.TrimSuffix(value, "/")) {
				return false
			}
		case key == "core.worktree":
			// Only a submodule has one, which is a folder of the workspace.
			top := resolve(filepath.Join(filepath.Dir(r.Path), r.dir), value)
			if r.dir == r.target.name || !files.Within(filepath.Dir(top), r.Workspace) || readPath(top+"/.git") == "" {
				return false
			}
		case strings.HasSuffix(key, "remote") && value != ".":
			// Git takes the name of no remote for a path.
			if url := "remote." + value + ".url"; was[url] == nil && (is[url] == nil || !r.maySet(url, was, is)) {
				return false
			}
		}
	}
	return true
}

// set returns file with the keys of c set or removed, by way of a scratch file.
func (p program) set(scratch string, file []byte, c config) ([]byte, error) {
	const maxKeys = 200
	if len(c) == 0 {
		return file, nil
	}
	if len(c) > maxKeys {
		return nil, errors.New("too many keys")
	}
	if err := os.WriteFile(scratch, file, 0o600); err != nil {
		return nil, err
	}
	for _, key := range keysOf(c) {
		change := []string{"--unset-all", "--", key}
		if values := c[key]; values != nil {
			change = []string{"--replace-all", "--", key, values[len(values)-1]}
		}
		if _, err := p.run(nil, "", append([]string{"config", "--file", scratch}, change...)...); err != nil {
			return nil, err
		}
	}
	return os.ReadFile(scratch)
}
