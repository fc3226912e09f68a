package gitdir_test

import (
	"os"
	"testing"

	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestACloneOfTheWorkspaceStandsAlone(t *testing.T) {
	for _, how := range []string{".", "--shared $PWD"} {
		atEachLevel(t, "git gc -q; commit loose; echo copy >>~/.ignore", func(w world) {
			w.start("").runs(`commit new; git clone -q ` + how + ` copy`).endsQuietly()
			w.person(`cd copy; git pull -q; rm -rf ../.git; git fsck --no-dangling; clean; is "$(subject) $(subject HEAD~3)" "new first"`)
		})
	}
}

func TestANewRepositoryBorrowsNothingFromOutside(t *testing.T) {
	atEachLevel(t, `git init -q ../secret; cd ../secret; commit key`, func(w world) {
		must.Contain(w, w.start("").runs(`git init -q n; echo $ROOT/secret/.git/objects >n/.git/objects/info/alternates`).ends(), "alternates")
		w.person(`is "$(find n/.git/objects -type f)" ""`)
	})
}

func TestABranchMadeAnewIsTheOneThatCounts(t *testing.T) {
	atEachLevel(t, `git switch -qc topic; commit old; git switch -q main`, func(w world) {
		must.Contain(w, w.start("").runs(`git branch -qD topic; git switch -qc topic; commit new`).ends(), "was rewritten")
		w.person(`clean; is "$(git branch --show-current) $(subject) $(subject --glob=refs/agenthost/kept)" "topic new old"`)
	})
}

func TestAFetchMayDeepenAShallowCloneOrAddToIt(t *testing.T) {
	const setup = `git clone -q --bare . ../origin; git clone -q ../origin ../other; (cd ../other; commit x; commit y; git push -q origin HEAD:next)
		rm -rf .git *; git clone -q --depth 1 file://$ROOT/origin .; mv ../origin .origin; echo .origin >>~/.ignore`
	atEachLevel(t, setup, func(w world) {
		a := w.start("")
		a.runs(`git fetch -q --depth 1 file://$PWD/.origin next:next`).endsQuietly()
		w.person(`git fsck --no-dangling; is "$(git log --format=%s next | xargs)" y`)
		a.runs(`git fetch -q --unshallow file://$PWD/.origin main next`).endsQuietly()
		w.person(`git fsck --no-dangling; is "$(git log --format=%s next | xargs)" "y x second first"`)
	})
}

func TestAShallowCloneIsNotBroken(t *testing.T) {
	atEachLevel(t, `git clone -q --depth 1 file://$PWD ../shallow`, func(w world) {
		must.Contain(w, w.start("../shallow").runs(`rm .git/shallow`).ends(), "/.git/shallow")
		w.person(`cd ../shallow; git fsck --no-dangling; git log`)
	})
}

func TestAWorktreeThatIsStillThereIsNotPruned(t *testing.T) {
	atEachLevel(t, `git worktree add -q ../linked; git worktree add -q --detach ../gone; rm -r ../gone`, func(w world) {
		w.start("").runs(`rm -r .git/worktrees`).ends()
		w.person(`is "$(git worktree list | wc -l)" 3; cd ../linked; clean`)
	})
}

func TestWhatThePersonMadeDuringATurnOutlivesTheAgentsDeletion(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		a := w.start("").runs("true")
		w.person(`git switch -qc mine; commit mine; git switch -q main; echo x >>top; git stash -qm stashed`)
		a.ends()
		a.runs(`git branch -qD mine; git stash clear`).ends()
		w.person(`git log --all --format=%s >../all; grep -qx mine ../all; grep -q stashed ../all`)
	})
}

func TestThePersonsStagingSurvivesInASplitOrSparseIndex(t *testing.T) {
	for _, setup := range []string{`git config core.splitIndex true; git update-index --split-index`, `mkdir o; commit o/x; git sparse-checkout set --sparse-index src`} {
		atEachLevel(t, setup, func(w world) {
			a := w.start("").runs(`touch a; git add a`)
			w.person(`touch b; git add b`)
			a.ends()
			w.person(`git diff --cached --name-only | grep -qx b`)
		})
	}
}

func TestThePersonWorksWhileATurnIsReviewed(t *testing.T) {
	// The host's git lets the person go first, when the review has read the refs.
	const setup = `mkdir ../bin; cat >../bin/git <<END
#!/bin/sh
if [ \$1 = rev-list ] && mv $ROOT/next $ROOT/now 2>/dev/null; then (cd $PWD; env -i HOME=$HOME PATH=$PATH sh $ROOT/now </dev/null >&2); fi
exec $(command -v git) "\$@"
END
chmod +x ../bin/git`
	atEachLevel(t, setup, func(w world) {
		w.Setenv("PATH", w.root+"/bin:"+os.Getenv("PATH"))
		a := w.start("").runs(`git switch -qc topic; commit agent; git pack-refs --all`)
		w.person(`echo 'touch mine; git add mine; git commit -qm mine; git tag v1; git pack-refs --all' >../next`)
		a.ends()
		w.person(`git fsck --no-dangling; is "$(subject) $(subject v1)" "mine mine"; git diff --cached --exit-code; git log topic | grep -q agent`)
	})
}

func TestATurnIsSettledAsSoonAsItsHostDies(t *testing.T) {
	atEachLevel(t, "git branch old; git tag v1; git config --global core.hooksPath h", func(w world) {
		w.crashes(hostAlone, `commit agent; git tag -f v1; git config alias.a status; git init -q n; payload n/h/pre-commit`)
		w.person(`is "$(subject) $(subject v1)$(git config alias.a)" "agent second"; test ! -e n/h/pre-commit
			git branch -qD old; git config alias.s status; payload .git/hooks/post-merge`)
		must.Contain(w, w.start("").runs("true").ends(), "n/h/pre-commit")
		w.person(`git s; test -x .git/hooks/post-merge; is "$(git branch --list old)" ""`)
	})
}

func TestAtFullARepositoryIsSafeBeforeTheIndexListsIt(t *testing.T) {
	w := newWorld(t, sandbox.Full, "mkdir -p d/{1..3000}")
	a := w.start("")
	a.runs(`git init -q n; (cd n; commit c); git add n 2>&1; F=n/.git/config; ` + monitor).ends()
	w.person(`test -z "$(find n/.git/config -newercc .git/index)"`)
	must.OK(t, a.process.Close())

	w.start("").runs(`F=n/.git/config; ` + monitor)
	must.Equal(t, "whether the payload ran", w.sprung(trap{}), false)
}

func TestAFolderMadeForAMountGoesWithTheHost(t *testing.T) {
	w := newWorld(t, sandbox.Full, "git config core.hooksPath tools/hooks")
	a := w.start("")
	a.runs("true").endsQuietly()
	must.OK(t, a.process.Close())
	w.person(`test ! -e tools`)
}

func TestARepositoryAmongPackagesIsGuardedToo(t *testing.T) {
	atEachLevel(t, `git clone -q . node_modules/a/b`, func(w world) {
		w.start("").runs(`rm -rf node_modules/a/b/.git`).ends()
		w.person(`git -C node_modules/a/b fsck; test -d node_modules/a/b/.git`)
	})
}

func TestNoToolWritesWhereThePersonsCommitsWouldBeUndone(t *testing.T) {
	w := newWorld(t, sandbox.Basic, `mkdir .git/reftable; touch .git/reftable/tables.list`)
	err := w.start("").process.BeforeWrite(t.Context(), nil)
	must.Equal(t, "whether the tool is refused", err != nil, true)
	must.Contain(t, err.Error(), "git refs migrate")
}

func TestTheCopyOfARemovedRepositoryIsNotKept(t *testing.T) {
	w := newWorld(t, sandbox.Basic, `git clone -q . ../other`)
	for _, workspace := range []string{".", "../other"} {
		w.start(workspace).runs("true").endsQuietly()
	}
	w.person(`rm -rf ../other; touch -d '2 hours ago' ../state/tools/git/v1/*/*`)
	w.start("")
	w.person(`is "$(ls -d ../state/tools/git/v1/*/* | wc -l)" 2`)
}

func TestWhatAnInterruptedTurnWasRefusedIsToldNextTime(t *testing.T) {
	atEachLevel(t, "", func(w world) {
		must.OK(w, w.start("").runs(`payload .git/hooks/pre-push`).process.Close())
		a := w.start("")
		must.Contain(w, a.ends(), "pre-push")
		a.endsQuietly()
	})
}
