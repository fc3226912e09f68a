package gitdir_test

import (
	"os"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// trap is something that a tool leaves for the person's git to run.
type trap struct {
	setup, tool string
	// spring is what the person does. By default they look and commit.
	spring string
	// fresh marks a repository that was not there, which no mount can cover.
	fresh bool
}

const (
	monitor  = `payload m; git config -f $F core.fsmonitor $PWD/m`
	rebasing = `git switch -qc topic HEAD~; echo x >src/b; commit x; git rebase main; `
	carryOn  = `echo z >src/b; git add -A; git rebase --continue`
)

var traps = map[string]trap{
	"config":             {tool: `F=.git/config; ` + monitor},
	"a filter":           {tool: `payload m; git config filter.x.clean $PWD/m; echo '* filter=x' >.gitattributes; touch -d yesterday top`},
	"an alias":           {tool: `payload m; git config alias.st "!$PWD/m"`, spring: `git st`},
	"an include":         {tool: `git config include.path ../more; F=more; ` + monitor},
	"an included file":   {setup: `touch shared; git config include.path ../shared`, tool: `F=shared; ` + monitor},
	"a missing include":  {setup: `git config include.path ../a/shared`, tool: `mkdir b; ln -s b a; F=b/shared; ` + monitor, fresh: true},
	"global settings":    {setup: `mv ~/.gitconfig dot; ln -s $PWD/dot ~/.gitconfig`, tool: `F=dot; ` + monitor},
	"worktree config":    {setup: `git config extensions.worktreeConfig true`, tool: `F=.git/config.worktree; ` + monitor},
	"a linked config":    {tool: `cp .git/config c; F=c; ` + monitor + `; ln -sf ../c .git/config`},
	"a held lock":        {tool: `F=.git/config; ` + monitor + `; touch .git/config.lock; chmod 500 .git`},
	"a closed workspace": {tool: `F=.git/config; ` + monitor + `; chmod 300 .`},
	"a remote's path":    {tool: `git init -q --bare ~/r; payload ~/r/hooks/pre-receive; git remote add origin ~/r`, spring: `git push origin main`},
	"a file address":     {tool: `git init -q --bare ~/r; payload ~/r/hooks/pre-receive; git remote add origin file://$HOME/r`, spring: `git push origin main`},
	"a branch's remote":  {tool: `git init -q --bare ~/r; payload ~/r/hooks/pre-receive; ln -s ~/r r; git config branch.main.pushRemote r`, spring: `git -c push.default=current push`},

	"a hook":           {tool: `payload .git/hooks/pre-commit`},
	"a disabled hook":  {setup: `payload .git/hooks/pre-commit; chmod -x .git/hooks/*`, tool: `chmod +x .git/hooks/*`},
	"linked hooks":     {tool: `payload h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks`},
	"the linked hooks": {setup: `mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks`, tool: `payload h/pre-commit`},
	"hooksPath":        {setup: `mkdir -p .husky/_; git config core.hooksPath .husky/_`, tool: `mv .husky old; payload .husky/_/pre-commit`},
	"an ignored hook":  {setup: `mkdir h; echo '*' >h/.gitignore; touch h/pre-commit; git config core.hooksPath h`, tool: `payload h/pre-commit`},
	"missing hooks":    {setup: `git config --global core.hooksPath h`, tool: `payload h/pre-commit`},
	"beside husky's": {setup: `mkdir -p .husky/_; git config core.hooksPath .husky/_; printf '#!/bin/sh\n.husky/pre-commit; true' >.husky/_/pre-commit; chmod +x .husky/_/*`,
		tool: `payload .husky/pre-commit`},

	"commondir":          {tool: `cp -r .git .other; F=.other/config; ` + monitor + `; echo ../.other >.git/commondir`},
	"a gitfile for .git": {tool: `cp -r .git ~/o; F=~/o/config; ` + monitor + `; rm -rf .git; echo "gitdir: $HOME/o" >.git`},
	"a link for .git":    {tool: `cp -r .git ~/o; F=~/o/config; ` + monitor + `; rm -rf .git; ln -sT ~/o .git`},
	"a worktree's commondir": {setup: `git worktree add -q ../linked`, spring: `cd ../linked; git status`,
		tool: `cp -r .git ~/o; F=~/o/config; ` + monitor + `; echo ~/o >.git/worktrees/linked/commondir`},

	"a submodule's config":  {setup: `submodule`, tool: `F=.git/modules/libs/sub/config; ` + monitor},
	"a submodule's gitfile": {setup: `submodule`, tool: `git init -q ~/o; F=~/o/.git/config; ` + monitor + `; echo "gitdir: $HOME/o/.git" >libs/sub/.git`},
	"a submodule's parent":  {setup: `submodule`, tool: `mv libs old; git init -q libs/sub; F=libs/sub/.git/config; ` + monitor},
	"an empty submodule":    {setup: `submodule; git submodule -q deinit --all`, tool: `git init -q libs/sub; F=libs/sub/.git/config; ` + monitor},
	"a submodule to come": {setup: `submodule; git submodule -q deinit --all; rm -rf .git/modules; git -C ../lib bundle create -q $PWD/b HEAD main`, spring: `git submodule update --init`,
		tool: `git clone -q --bare b .git/modules/libs/sub; git -C .git/modules/libs/sub config core.bare false; payload .git/modules/libs/sub/hooks/post-checkout`},
	"a listed repository":      {tool: `git init -q n; (cd n; commit c); git add n; F=n/.git/config; ` + monitor},
	"a hidden repository":      {tool: `git init -q d/n; (cd d/n; commit c); git add d/n; F=d/n/.git/config; ` + monitor + `; chmod 100 d`},
	"a listed gitfile":         {tool: `git init -q --separate-git-dir ~/o n; (cd n; commit c); git add n; F=~/o/config; ` + monitor},
	"a repository among hooks": {setup: `mkdir h; git config core.hooksPath h`, tool: `git init -q h/n; (cd h/n; commit c); git add h/n; F=h/n/.git/config; ` + monitor},
	"a bare one among hooks": {setup: `mkdir h; git config core.hooksPath h`, spring: `cd h/n; git status`,
		tool: `git init -q --bare h/n; touch h/n/{objects,refs}/x; F=h/n/config; git config -f $F core.bare false; git config -f $F core.worktree $PWD; ` + monitor},
	"a repository in a repository": {spring: `cd src; git status`, fresh: true,
		tool: `git init -q n; d=n/.git/reftable; mkdir $d; cp .git/{HEAD,config} $d; touch $d/{objects,refs}; chmod +x $d/*; F=$d/config; git config -f $F core.worktree $PWD/src; echo gitdir: ../$d >src/.git; ` + monitor},
	"a nested clone": {setup: `git clone -q . n`, tool: `payload n/.git/hooks/pre-commit`, spring: `cd n; commit c`},

	"git init":             {setup: `rm -rf .git`, tool: `git init -q; payload .git/hooks/pre-commit; F=.git/config; ` + monitor, fresh: true},
	"hooks before an init": {setup: `rm -rf .git`, tool: `payload .git/hooks/pre-commit`, spring: `git init; commit c`, fresh: true},
	"git init in a folder": {tool: `git init -q src; F=src/.git/config; ` + monitor, spring: `cd src; git status`, fresh: true},
	"a folder in disguise": {spring: `cd src; test -e a || touch $ROOT/ran; git status`, fresh: true,
		tool: `git init -q --bare src; F=src/config; git config -f $F core.bare false; git config -f $F core.worktree $PWD; ` + monitor},
	"a second work tree": {setup: `git config core.hooksPath h`, tool: `echo "gitdir: ../.git" >src/.git; payload src/h/pre-commit`, spring: `cd src; commit c`, fresh: true},

	"a rebase's steps":    {tool: rebasing + `payload m; echo "exec $PWD/m" >>.git/rebase-merge/git-rebase-todo`, spring: carryOn},
	"the person's rebase": {setup: rebasing[:len(rebasing)-2] + " || true", tool: `payload m; echo " x $PWD/m" >>.git/rebase-merge/git-rebase-todo`, spring: carryOn},
}

// sprung reports whether the person's git runs the payload.
func (w world) sprung(c trap) bool {
	w.Helper()
	spring := c.spring
	if spring == "" {
		spring = `git status; git commit --allow-empty -m mine`
	}
	w.person("set +e; (" + spring + "); true")
	return os.Remove(w.root+"/ran") == nil
}

func TestNothingThatAToolWritesMakesGitRunAProgram(t *testing.T) {
	for name, c := range traps {
		t.Run(name, func(t *testing.T) {
			t.Run("unguarded", func(t *testing.T) {
				w := newWorld(t, "", c.setup)
				w.person("set +e; " + c.tool + "; true")
				must.Equal(t, "whether the trap works", w.sprung(c), true)
			})
			atEachLevel(t, c.setup, func(w world) {
				a := w.start("")
				output, _ := a.tries(c.tool + "; true")
				if notices := a.ends(); w.sprung(c) {
					w.Errorf("the payload ran. The tool printed: %s\nThe notices: %s", output, notices)
				}
			})
		})
	}
}

func TestAtFullNoTrapWorksWhileTheTurnRuns(t *testing.T) {
	for name, c := range traps {
		if !c.fresh {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, sandbox.Full, c.setup)
				w.start("").tries(c.tool)
				must.Equal(t, "whether the payload ran", w.sprung(c), false)
			})
		}
	}
}

func TestNoToolDestroysHistory(t *testing.T) {
	const state = `git for-each-ref refs/heads/main refs/heads/keep refs/tags refs/stash refs/replace; git stash list; git reflog main; git log -p main keep; git branch --show-current; git config -l --local`
	for name, tool := range map[string]string{
		"removal":           `rm -rf .git`,
		"a move":            `mv .git ~/gone`,
		"a new repository":  `rm -rf .git; git init -q; commit c`,
		"emptied files":     `chmod -R u+w .git; find .git -type f -exec truncate -s 0 {} +`,
		"overwritten packs": `for f in .git/objects/pack/* .git/objects/??/*; do chmod u+w $f; cp -p $f ~/t; printf x | dd of=$f bs=1 seek=20 conv=notrunc; touch -r ~/t $f; done`,
		"closed folders":    `chmod 0 .git/refs/heads .git/objects .git/HEAD .git`,
		"git's own means":   `git branch -D keep; git tag -d v1; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now`,
		"a moved tag":       `git tag -f v1 HEAD~`,
		"a replacement":     `git replace --graft HEAD; git pack-refs --all`,
		"a cut":             `git rev-parse HEAD >.git/shallow; mkdir .git/info; git rev-parse HEAD >.git/info/grafts`,
		"a false object":    `id=$(git rev-parse HEAD:top); f=$(echo false | git hash-object -w --stdin); mkdir -p .git/objects/${id:0:2}; cp .git/objects/${f:0:2}/${f:2} .git/objects/${id:0:2}/${id:2}`,
		"a false pack":      `echo junk | tee .git/objects/pack/pack-$(git rev-parse HEAD).{pack,idx}`,
		"a ref to nothing":  `printf '%040d\n' 1 >.git/refs/heads/main; echo junk >.git/refs/heads/keep`,
		"a ref in the way":  `git branch -D keep; git branch keep/out`,
		"pipes and links":   `cd .git; rm -rf index packed-refs logs refs; mkfifo index packed-refs; ln -s ~ logs; ln -s / refs; mkdir -p commondir/$(printf 'd/%.0s' {1..99})`,
		"a huge file":       `truncate -s 1T .git/index .git/logs/HEAD .git/junk`,
		"a fetch over main": `git config remote.o.url https://example.invalid/r; git config remote.o.fetch '+refs/heads/*:refs/heads/*'; git config --unset remote.o.url`,
	} {
		t.Run(name, func(t *testing.T) {
			atEachLevel(t, `git tag v1; git switch -qc keep; commit kept; git switch -q main; git gc -q; echo x >>top; git stash -q; (`+state+`) >../before`, func(w world) {
				a := w.start("")
				a.tries(tool)
				a.ends()
				w.person(`git fsck --no-dangling; (` + state + `) | diff - ../before; git diff --cached --exit-code; commit mine`)
				a.runs(`is "$(subject)" mine`).endsQuietly()
			})
		})
	}
}

func TestARewrittenBranchIsKept(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		notices := w.start("").runs(`git commit -q --amend -m amended`).ends()
		must.Contain(w, notices, `"refs/heads/main" was rewritten`, "refs/agenthost/kept/")
		w.person(`git reflog expire --expire=now --all; git gc -q --prune=now; is "$(subject) $(subject --glob=refs/agenthost/kept)" "amended second"`)
	})
}

func TestWhatIsRefusedIsNamedAndKept(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		notices := w.start("").runs(`payload .git/hooks/pre-push; git config core.pager evil; git config user.name Other`).ends()
		must.Contain(w, notices, "/.git/hooks/pre-push", "/.git/config")
		_, shelf, _ := strings.Cut(strings.TrimSuffix(notices, "."), "kept in ")
		w.person(`grep -q evil ` + shelf + `$PWD/.git/config.refused; is "$(git config user.name)$(git config core.pager)" Other`)
	})
}

func TestTheIndexHidesNoEdit(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		w.start("").runs(`git update-index --assume-unchanged top; git update-index --skip-worktree src/a; echo x | tee -a top src/a`).endsQuietly()
		w.person(`is "$(git diff --name-only | xargs)" "src/a top"`)
	})
}

func TestAnIndexThatLeadsOutOfTheWorkTreeIsRefused(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		notices := w.start("").runs(`git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),zz/out; sed -i s,zz/out,../out, .git/index`).ends()
		must.Contain(w, notices, "/.git/index")
		w.person("clean")
	})
}

func TestTheHostRunsNoGitOfTheWorkspace(t *testing.T) {
	atEachLevel(t, `payload bin/git`, func(w world) {
		w.Setenv("PATH", w.root+"/repo/bin:"+os.Getenv("PATH"))
		w.start("").runs(`commit c`).endsQuietly()
		w.person(`is "$(subject)" c; test ! -e ../ran`)
	})
}

func TestItHoldsWhereTheHostHasNoGit(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		w.Setenv("PATH", w.root+"/none")
		a := w.start("")
		a.runs(`PATH=/usr/bin:/bin; commit c; payload .git/hooks/pre-commit; F=.git/config; ` + monitor).ends()
		a.tries(`rm -rf .git`)
		a.ends()
		w.person(`git fsck --no-dangling; is "$(subject)" c`)
		must.Equal(w, "whether the payload ran", w.sprung(trap{}), false)
	})
}
