package gitdir_test

import (
	"context"
	"errors"
	"testing"

	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestThePersonWorksBetweenTurns(t *testing.T) {
	atEachLevel(t, "git branch old", func(w world) {
		a := w.start("")
		a.runs(`commit one`).endsQuietly()
		w.person(`git switch -qc mine; commit two; git branch -qD old; git gc -q --prune=now; git config alias.s status; payload .git/hooks/post-merge`)
		a.runs(`is "$(git branch --show-current) $(subject)" "mine two"; commit three`).endsQuietly()
		w.person(`git fsck --no-dangling; clean; git s; test -x .git/hooks/post-merge
			is "$(git log --format=%s | xargs)$(git branch --list old)" "three two one second first"`)
	})
}

func TestThePersonReplacesTheRepositoryBetweenTurns(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		a := w.start("")
		w.person(`rm -rf .git; git init -q; commit anew`)
		a.runs(`commit c; payload .git/hooks/pre-commit`).ends()
		w.person(`is "$(git log --format=%s | xargs)" "c anew"; test ! -e .git/hooks/pre-commit`)
	})
}

func TestThePersonWorksDuringATurn(t *testing.T) {
	for name, c := range map[string]struct{ tool, person, check string }{
		"both commit": {`commit agent`, `commit mine`, `is "$(subject)" mine; git log --branches --format=%s | grep -qx agent; clean`},
		"a switch":    {`commit agent`, `git switch -qc mine`, `is "$(git branch --show-current) $(subject main)" "mine agent"`},
		"both stage":  {`touch a; git add a`, `touch b; git add b`, `is "$(git status -s | xargs)" "A a A b"`},
		"both stash":  {`echo x >>top; git stash -qm agent`, `echo y >>top; git stash -qm mine`, `is "$(git stash list | wc -l)" 2; git stash pop; git stash drop`},
		"a look":      {`commit agent`, `touch top; git status`, `is "$(subject)" agent; clean`},
		"a repack":    {`commit agent`, `git gc -q --prune=now`, `is "$(subject)" agent; clean`},
		"a remote":    {`git config branch.main.description x`, `git remote add o git@example.invalid:r.git`, `git remote get-url o; git config branch.main.description`},
		"an alias":    {`true`, `git remote add o work:team/r.git`, `git remote get-url o`},
		"an amend":    {`true`, `git commit -q --amend -m mine; git reflog expire --expire=now --all`, `is "$(subject)" mine; clean`},
		"a worktree":  {`commit agent`, `git worktree add -q ../linked`, `cd ../linked; clean; commit mine`},
	} {
		t.Run(name, func(t *testing.T) {
			atEachLevel(t, "", func(w world) {
				a := w.start("").runs(c.tool)
				w.person(c.person)
				a.ends()
				w.person("git fsck --no-dangling; " + c.check)
			})
		})
	}
}

func TestAtFullNothingOfThePersonsIsUndone(t *testing.T) {
	w := newWorld(t, sandbox.Full, "git branch old")
	a := w.start("").runs(`commit agent`)
	w.person(`git branch -qD old; git config alias.s status; payload .git/hooks/post-merge; git commit -q --amend -m mine`)
	must.Contain(t, a.ends(), "It is on the branch agent-")
	w.person(`git s; test -x .git/hooks/post-merge; is "$(subject) $(subject --branches='agent-*')$(git branch --list old)" "mine agent"`)
}

func TestTheNextStartSettlesACrashedTurn(t *testing.T) {
	atEachLevel(t, "git branch keep", func(w world) {
		w.crashes(everything, `commit agent; git branch -D keep; payload .git/hooks/pre-push; git init -q n; payload n/.git/hooks/pre-commit`)
		w.person(`git switch -qc mine; touch mine; git add mine; git commit -qm mine`)
		a := w.start("")
		w.person(`git fsck --no-dangling; is "$(subject) $(subject main) $(subject keep)" "mine agent second"; test ! -e .git/hooks/pre-push -a ! -e n/.git/hooks/pre-commit`)
		must.Contain(w, a.ends(), "pre-push")
		must.OK(w, a.process.Close())

		w.person(`payload .git/hooks/pre-push`)
		w.start("").runs("true").endsQuietly()
		w.person(`test -x .git/hooks/pre-push`)
	})
}

func TestTheNextStartRebuildsWhatACrashedTurnRemoved(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		w.crashes(everything, `rm -rf .git`)
		w.start("").runs(`is "$(subject)" second`)
		w.person(`git fsck --no-dangling; clean`)
	})
}

func TestACloneMadeAfterACrashIsNotRolledBack(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		w.crashes(everything, `true`)
		w.person(`rm -rf .git; git init -q; commit anew`)
		w.start("")
		w.person(`git fsck --no-dangling; clean; is "$(subject)" anew`)
	})
}

func TestAtFullARepositoryReplacedDuringATurnIsReviewed(t *testing.T) {
	w := newWorld(t, sandbox.Full, "")
	a := w.start("").runs(`commit agent`)
	w.person(`rm -rf .git; git init -q; commit anew`)
	a.runs(`payload .git/hooks/pre-commit`).ends()
	w.person(`is "$(git log --all --format=%s)" anew; test ! -e .git/hooks/pre-commit`)
}

func TestTwoHostsInOneWorkspaceTakeTurns(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		first := w.start("").runs(`commit one; payload .git/hooks/pre-push`)
		second := w.start("")
		ctx, cancel := context.WithCancel(w.Context())
		err := second.process.BeforeWrite(ctx, func(string) { cancel() })
		must.Equal(w, "whether it waited", errors.Is(err, context.Canceled), true)
		second.endsQuietly()
		first.ends()
		second.runs(`commit two`).endsQuietly()
		w.person(`is "$(subject HEAD~)" one; test ! -e .git/hooks/pre-push`)
	})
}

func TestHostsInTwoWorktreesWorkAtOnce(t *testing.T) {
	atEachLevel(t, "git worktree add -q ../linked", func(w world) {
		first := w.start("").runs(`commit one; payload .git/hooks/pre-push`)
		second := w.start("../linked").runs(`commit two`)
		first.ends()
		second.runs(`commit three`).ends()
		w.person(`is "$(subject) $(subject linked)" "one three"; test ! -e .git/hooks/pre-push; clean; cd ../linked; clean`)
	})
}
