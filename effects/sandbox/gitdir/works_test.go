package gitdir_test

import (
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestTheAgentCommitsBranchesAndStashesAsThePerson(t *testing.T) {
	for name, c := range map[string]struct{ setup, workspace string }{
		"clone":           {"git gc -q", "."},
		"subfolder":       {"", "src"},
		"linked worktree": {"git worktree add -q ../linked", "../linked"},
		"submodule":       {"submodule", "libs/sub"},
		"shared clone":    {"git clone -q --shared . ../shared", "../shared"},
		"shallow clone":   {"git clone -q --depth 1 file://$PWD ../shallow", "../shallow"},
		"partial clone":   {"git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../partial", "../partial"},
		"included name":   {"git config -f ~/work user.name Dev; git config --global user.name Other; git config include.path ~/work", "."},
		"sha256":          {"git init -q --object-format=sha256 ../new; cd ../new; commit first", "../new"},
		"index version 4": {"git update-index --index-version 4", "."},
		"split index":     {"git config core.splitIndex true; git update-index --split-index", "."},
		"sparse index":    {"mkdir other; commit other/x; git sparse-checkout set --sparse-index src", "."},
		"unborn branch":   {"git init -q ../new", "../new"},
	} {
		t.Run(name, func(t *testing.T) {
			atEachLevel(t, c.setup, func(w world) {
				a := w.start(c.workspace)
				a.runs(`echo secret >.env; commit one; git switch -qc topic; commit two; echo more >>two; git stash -q`).endsQuietly()
				w.person(`cd ` + c.workspace + `; git fsck --no-dangling; clean
					is "$(git log -2 --format='%s %an %ae' | xargs)" "two Dev dev@example.invalid one Dev dev@example.invalid"
					is "$(git show --format= --name-status HEAD~ | cut -c1)" A
					is "$(git branch --show-current) $(git stash list | wc -l) $(git reflog topic | wc -l)" "topic 1 2"`)
				a.runs(`git stash pop -q; git commit -qam three; git switch -qc other; git branch -qd topic`).endsQuietly()
				w.person(`cd ` + c.workspace + `; git fsck --no-dangling; clean; is "$(subject)$(git stash list)$(git branch --list topic)" three`)
			})
		})
	}
}

func TestEverydayGitWorksAcrossTurns(t *testing.T) {
	const conflict = `git switch -qc topic HEAD~; echo x >src/b; git add -A; git commit -qm x; commit y; `
	const resolve = `echo z >src/b; git add -A; `
	for name, c := range map[string]struct{ setup, first, second, check string }{
		"merge":       {conflict, `! git merge main`, resolve + `git commit -qm merged`, `git rev-parse -q HEAD^2; test ! -e .git/MERGE_HEAD`},
		"rebase":      {"", conflict + `! git rebase main`, resolve + `git rebase --continue`, `is "$(subject HEAD~2)" second; test ! -e .git/rebase-merge`},
		"cherry-pick": {conflict + "git switch -q main", `! git cherry-pick main..topic`, resolve + `git cherry-pick --continue`, `is "$(subject)" y; test ! -e .git/sequencer`},
		"am":          {conflict + "git switch -q main", `git format-patch -1 --stdout topic~ >~/p; ! git am ~/p`, resolve + `git am --continue`, `is "$(subject)" x; test ! -e .git/rebase-apply`},
		"bisect":      {"commit c; commit d", `git bisect start HEAD HEAD~3`, `git bisect good; git bisect reset`, `is "$(git branch --show-current)$(git for-each-ref refs/bisect)" main`},
		"staging":     {"", `echo n >n; git add -N n; git mv top moved`, `is "$(git status -s | xargs)" "R top -> moved A n"; commit c`, `git cat-file -e HEAD:moved`},
		"deep changes": {`mkdir -p a/b/c a/d; touch a/b/c/x a/d/y; commit c`, `echo 1 >a/b/c/x; git rm -qr src; echo 2 >src; git add -A`, `git commit -qm d`,
			`tree=$(git write-tree); rm .git/index; git add -A; is $tree $(git write-tree); is $tree $(git rev-parse HEAD^{tree})`},
		"tags":    {"", `git tag -am one v1`, `git tag v2; git notes add -m note`, `is "$(git tag | xargs) $(git notes show)" "v1 v2 note"`},
		"packing": {"", `commit c; git gc -q`, `commit d; git repack -qd`, `is "$(subject HEAD~)" c`},
		"a remote": {"", `git remote add origin https://example.invalid/r.git; git update-ref refs/remotes/origin/main HEAD`, `git branch -qu origin/main`,
			`is "$(git rev-parse --abbrev-ref @{u}) $(git remote get-url origin)" "origin/main https://example.invalid/r.git"`},
		"in a submodule":            {"submodule", `cd libs/sub; commit inner`, `git commit -qam outer`, `is "$(subject) $(cd libs/sub; subject)" "outer inner"`},
		"in a worktree's submodule": {"submodule; echo wt >>~/.ignore; git worktree add -q wt; git -C wt submodule -q update --init", `cd wt/libs/sub; commit inner`, ``, `cd wt/libs/sub; is "$(subject)" inner`},
		"in a nested clone":         {"git clone -q . inner; echo inner >>~/.ignore", `cd inner; commit c`, `cd inner; commit d`, `cd inner; is "$(subject HEAD~)" c`},
		"a new worktree":            {"echo wt >>~/.ignore", `git worktree add -q wt`, `cd wt; commit c`, `is "$(subject wt --)" c; cd wt; clean`},
		"a removed worktree":        {"", `git worktree add -q wt`, `git worktree remove wt`, `is "$(git worktree list | wc -l)" 1; git branch -d wt`},
		"an upstream":               {"git branch a; git branch -qu a", `git branch -qt own a`, `git branch -qd own; git branch --unset-upstream`, `is "$(git config -l | grep ^branch)" ""`},
		"an autostash":              {conflict + `echo mine >>top`, `! git rebase --apply --autostash main`, `git rebase --abort; git commit -qam mine`, `is "$(tail -1 top)" mine`},
		"a stack":                   {"", conflict + `git branch low HEAD~; ! git rebase --update-refs --rebase-merges main`, resolve + `git rebase --continue`, `is "$(subject low~)" second`},
		"its own repository":        {"", `git init -q build/dep; cd build/dep; commit c`, `rm -r build`, `test ! -e build`},
		"no repository":             {"rm -rf .git", `git init -q; commit c`, `commit d`, `is "$(git log --format='%s %an' | xargs)" "d Dev c Dev"`},
		"the person's hooks":        {`printf '#!/bin/sh\necho hooked >"$1"' >.git/hooks/commit-msg; chmod +x .git/hooks/*`, `commit c`, ``, `is "$(subject)" hooked`},
		"a tracked hook":            {`payload .hooks/post-merge; commit c; git config core.hooksPath .hooks`, `echo : >>.hooks/post-merge`, `git commit -qam hook`, `is "$(tail -1 .hooks/post-merge)" :`},
		"signing is the person's":   {`git config commit.gpgSign true`, `commit c`, ``, `is "$(subject) $(git config commit.gpgSign)" "c true"`},
	} {
		t.Run(name, func(t *testing.T) {
			atEachLevel(t, c.setup, func(w world) {
				a := w.start("")
				a.runs(c.first).endsQuietly()
				a.runs(c.second).endsQuietly()
				w.person("git fsck --no-dangling; clean; " + c.check)
			})
		})
	}
}

func TestTheAgentFinishesThePersonsRebase(t *testing.T) {
	atEachLevel(t, `git switch -qc topic HEAD~; echo x >src/b; commit x; git rebase -q -s ort -X patience main || true`, func(w world) {
		w.start("").runs(`echo z >src/b; git add -A; git rebase --continue`).ends()
		w.person(`clean; is "$(subject HEAD~)" second; test ! -e .git/rebase-merge`)
	})
}

func TestIgnoredFilesBesideASubfolderAreHidden(t *testing.T) {
	const setup = `mkdir keys docs only; echo keys >.gitignore; commit docs/page; echo secret | tee .env keys/id docs/.env only/.env src/.env; touch $'\xff'; commit c`
	atEachLevel(t, setup, func(w world) {
		w.start("src").runs(`is "$(cat ../.env ../keys/id ../docs/.env ../only/.env ../top ../docs/page .env 2>/dev/null | xargs)" "top docs/page secret"
			is "$(tee ../top ../new 2>&1 | wc -l)" 2`).endsQuietly()
	})
}

func TestAnIncludedFileWithATokenStaysClosed(t *testing.T) {
	atEachLevel(t, `git config -f ~/auth http.extraHeader secret; git config include.path ~/auth`, func(w world) {
		notices := w.start("").runs(`! (cat $ROOT/home/auth; git config -l) | grep secret`).ends()
		must.Equal(w, "whether the file is named", strings.Contains(notices, "/home/auth"), w.level == sandbox.Basic)
	})
}

func TestARepositoryOfDotfilesDoesNotOpenTheHome(t *testing.T) {
	atEachLevel(t, `git init -q ~; mkdir ~/project; echo secret >~/key`, func(w world) {
		w.start("../home/project").runs(`! cat ../key ../.git/config 2>&1 | grep -e secret -e core`).endsQuietly()
	})
}

func TestRootLeavesTheCheckoutToItsOwner(t *testing.T) {
	// An ordinary user can give nothing away, and then owns all of it already.
	w := newWorld(t, sandbox.Full, `if [ $(id -u) = 0 ]; then chown -R 4242:4242 .; fi`)
	w.start("").runs(`git switch -qc a/b; commit c`).endsQuietly()
	w.person(`test -e .git/refs/heads/a/b; is "$(find .git ! -uid $(stat -c %u .))" ""`)
}

func TestATurnThatChangesNothingLeavesTheWorkspaceAlone(t *testing.T) {
	const list = `find . -printf '%p %s %C@\n' | sort`
	atEachLevel(t, list+" >../before", func(w world) {
		a := w.start("")
		a.endsQuietly()
		a.runs(`git log; cat top`).endsQuietly()
		must.OK(t, a.process.Close())
		w.start("")
		w.person(list + " | diff - ../before")
	})
}
