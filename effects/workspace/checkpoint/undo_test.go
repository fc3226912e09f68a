package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/testing/must"
)

const oddFiles = `
printf 'one\r\ntwo\r\n' > crlf.txt; printf '\xef\xbb\xbfno end' > bom.txt; printf '\0\1\2\xff' > binary; : > empty
echo run > run.sh; chmod 755 run.sh; ln -s crlf.txt link; ln -s /no/where dangling
mkdir -p deep/er; echo x > deep/er/file; ln -s deep folder-link
for name in 'a b' $'new\nline' $'\xff\xfe' '"q"' 'back\slash' -dash ':(top)*' $'\e[2J' 'git~1'; do echo odd > "./$name"; done
`

func TestUndoRestoresEverythingAndCanBeUndone(t *testing.T) {
	const repository = "git init -q; echo old > committed; git add .; git commit -qm one; echo new >> committed\n"
	for name, c := range map[string]struct{ setup, turn string }{
		"rm -rf with no repository":  {oddFiles, "rm -rf ./*"},
		"rm -rf on uncommitted work": {repository + oddFiles, "rm -rf ./*"},
		"creating odd files":         {"", oddFiles},
		"modes and empty folders": {
			"mkdir -p a/empty private; echo s > private/key; chmod 600 private/key; chmod 2750 private; echo x > x; mkdir .GIT; echo y > .GIT/y",
			"rm -r a private .GIT; chmod 700 x; mkdir -p new/empty",
		},
		"read-only folders":                        {"mkdir a b; echo 1 > a/f; chmod 555 a", "chmod 755 a; echo 2 > a/f; chmod 555 a; mkdir b/c; echo 3 > b/c/f; chmod 555 b/c b"},
		"files and folders swapped":                {"echo f > a; mkdir -p b/c; echo g > b/c/g; ln -s a l", "rm -r a b l; mkdir -p a/x l; echo h > a/x/h; echo i > b"},
		"an edit that keeps the size and the time": {"echo 1 > a; touch -d 2020-01-01 a", "echo 2 > a; touch -d 2020-01-01 a"},
		"a nested repository":                      {repository + "mkdir sub; cd sub;" + repository + "echo u > untracked", "rm sub/*"},
		"a submodule": {
			"git init -q ../lib; (cd ../lib; echo l > l; git add .; git commit -qm l);" + repository + "git submodule -q add ../lib lib; echo lib > .gitignore; echo mine >> lib/l",
			"rm lib/l",
		},
		"tracked files that match an ignore rule": {
			"git init -q; printf '*.log\nbuild/\n' > .gitignore; mkdir build; echo 1 > a.log; echo 2 > build/kept; git add -f .; git update-index --split-index",
			"rm -r a.log build",
		},
		"a turn that damages the index":       {"git init -q; echo '*.log' > .gitignore; touch a.log b.log; git add -f a.log", "rm a.log; echo > .git/index"},
		"a damaged index and nothing ignored": {repository + "echo > .git/index", "rm committed"},
		"a .git that is no repository":        {"mkdir -p a/.git b; touch b/.git f; echo '*' | tee a/.gitignore b/.gitignore", "rm f"},
		"a subfolder of a repository":         {"git init -q ..; echo '*.log' > ../.gitignore; echo 1 > a.log; git add -f a.log; echo 2 > b", "rm a.log b"},
		"a folder that a repository ignores":  {"git init -q ..; echo '*' > ../.gitignore; echo 1 > a", "rm a"},
		"a turn that deletes .gitignore":      {"echo .env > .gitignore; echo key > .env; echo 1 > a", "rm .gitignore a"},
		"a turn that ignores what it changes": {"mkdir src; echo 1 > src/a", "echo src > .gitignore; echo 2 > src/a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			w.sh(c.setup)
			before := w.tree()
			w.turn(c.turn)
			after := w.tree()
			if after == before {
				t.Fatal("the turn changed nothing")
			}
			for _, want := range []string{before, after, before} {
				w.undo()
				must.Equal(t, "the workspace", w.tree(), want)
			}
		})
	}
}

func TestAFIFOHoldsNothingUp(t *testing.T) {
	w := newFixture(t)
	w.sh("git init -q; echo x > .gitignore; mkdir d; echo 1 > d/a")
	before := w.tree()
	w.turn("rm -r .gitignore d; mkfifo .gitignore d")
	w.undo()
	must.Equal(t, "the workspace", w.tree(), before)
}

func TestNoSettingRunsAProgramOrChangesAByte(t *testing.T) {
	w := newFixture(t)
	w.sh(`git init -q; printf 'a\r\n$Id$\n' > f.txt; git add .; git commit -qm one
		printf '#!/bin/sh\ntouch ~/ran\n' > ~/spy; chmod +x ~/spy; mkdir ~/hooks
		for hook in post-index-change reference-transaction post-checkout; do cp ~/spy ~/hooks/$hook; done
		echo '* text eol=lf ident filter=spy diff=spy' | tee .gitattributes ~/attributes
		for where in --global --local; do
			for key in core.fsmonitor core.pager diff.external diff.spy.textconv filter.spy.{clean,smudge,process}; do git config $where $key ~/spy; done
			git config $where core.hooksPath ~/hooks; git config $where core.autocrlf true
			git config $where core.attributesFile ~/attributes; git config $where diff.noprefix true
		done`)
	t.Setenv("GIT_EXTERNAL_DIFF", w.home+"/spy")
	before := w.tree()
	w.turn("cp ~/spy git; rm f.txt")
	must.Contain(t, w.diff(), "--- a/f.txt\n", "-a\r\n-$Id$\n")
	t.Setenv("PATH", w.Workspace+":"+os.Getenv("PATH"))
	must.OK(t, w.begin()(t.Context()))
	w.undo()
	must.Equal(t, "the workspace", w.tree(), before)
	w.sh("test ! -e ~/ran; git status || true; test -e ~/ran") // The person's own git does run it.
}

func TestGitAppliesTheDiff(t *testing.T) {
	w := newFixture(t)
	w.sh(oddFiles + "rm git~1; cp -a . ../copy")
	w.turn(`printf 'one\r\n2\r\n' > crlf.txt; printf '\0more' >> binary; chmod 644 run.sh; rm -r deep link ./-dash $'new\nline'
		echo file > deep; mkdir empty.d; : > empty.d/new; ln -sfn elsewhere dangling; echo more >> $'\xff\xfe'`)
	w.write("../patch", w.diff())
	after := w.tree()
	w.Workspace = w.home + "/copy"
	w.sh("git apply ../patch")
	must.Equal(t, "the patched copy", w.tree(), after)
}

func TestGitAppliesTheDiffInASubfolder(t *testing.T) {
	w := newFixture(t)
	w.sh("git init -q ..; echo 1 > a")
	before := w.tree()
	w.turn("echo 2 > a; echo 3 > 'é b'")
	w.write("../patch", w.diff())
	w.sh("git apply --reverse ../patch")
	must.Equal(t, "the workspace", w.tree(), before)
}

func TestAnIgnoredFileThatWasMovedIsNotDeleted(t *testing.T) {
	w := newFixture(t)
	w.sh("printf '/src/key\n/src/build\n' > .gitignore; mkdir -p src/build; echo 1 | tee src/a src/build/out")
	w.turn("true")
	w.sh("echo secret > src/key")
	w.turn("mv src lib")
	if strings.Contains(w.diff(), "secret") {
		t.Error("the patch holds an ignored file")
	}
	must.Contain(t, w.undo().Summary(), "your own:\n  lib/build\n  lib/build/out\n  lib/key")
	must.Equal(t, "the files", w.sh("find lib src -type f | sort | xargs"), "lib/build/out lib/key src/a\n")
}

func TestLaterEditsAreNeverLost(t *testing.T) {
	for name, c := range map[string]struct{ turn, later, named string }{
		"an edited file":         {"echo 2 > d/a; rm b", "echo mine > d/a", "d/a"},
		"a created file":         {"echo 2 > new", "echo mine >> new", "new"},
		"a deleted file":         {"rm b", "echo mine > b", "b"},
		"a deletion":             {"echo 2 > b", "rm b", "b"},
		"a mode":                 {"echo 2 > b", "chmod +x b", "b"},
		"a file that is ignored": {"rm b", "echo b > .gitignore; echo mine > b", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			w.sh("mkdir d; echo 1 > d/a; echo 1 > b")
			w.turn(c.turn)
			w.sh(c.later)
			mine := w.tree()
			must.Contain(t, w.refused(Refuse), "changed since:\n  "+c.named)
			must.Value(w.Store.Undo(t.Context(), "", Overwrite))(t)
			must.Equal(t, "the files", w.sh("cat d/a b; test ! -e new"), "1\n1\n")
			w.undo()
			must.Equal(t, "the person's work", w.tree(), mine)
		})
	}
}

func TestUndoNeverGoesThroughALinkOrOverAnIgnoredFile(t *testing.T) {
	w := newFixture(t)
	w.sh("mkdir d ../outside; echo 1 > d/a; echo f > f; echo '*.key' > .gitignore")
	w.turn("rm d/a f; echo 2 > d/new; mkdir f; echo k > f/x.key")
	w.sh("mv d/new ../outside; rmdir d; ln -s ../outside d")
	must.Contain(t, w.refused(Overwrite), "in the way", "\n  d\n  f/x.key")
	must.Equal(t, "what is outside", w.sh("ls ../outside"), "new\n")
}

func TestAnEarlierTurnIsUndoneAlone(t *testing.T) {
	w := newFixture(t)
	w.turn("mkdir d; echo 1 > d/first")
	first := w.last().ID.String()
	w.turn("echo 2 > d/second")
	w.turn("mkdir .cache; echo '*' > .cache/.gitignore")
	must.Equal(t, "the last turn that changed files", fmt.Sprint(w.last().Files()), "[{d/second created}]")
	must.Value(w.Store.Undo(t.Context(), strings.ToUpper(first[:8]), Refuse))(t)
	must.Equal(t, "what is left", w.sh("ls d"), "second\n")
	_, err := w.Store.Undo(t.Context(), first, Refuse)
	must.Contain(t, fmt.Sprint(err), "the files are as they were")
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	lower(t, &maxFileBytes, 100)
	lower(t, &maxTotalBytes, 150)
	w := newFixture(t)
	w.sh("echo .env > .gitignore; echo key > .env; echo 1 > a; truncate -s 101 huge; truncate -s 90 large; truncate -s 80 fits")
	w.turn("rm .env a huge fits; truncate -s 101 made")
	must.Contain(t, fmt.Sprint(w.notices), "undo cannot restore: huge (too large), large (too large)")
	must.Contain(t, w.undo().Summary(), "restored a\n  restored fits", "your own:\n  made", "unreadable:\n  .env\n  huge")

	w.turn("truncate -s 101 a")
	must.Contain(t, w.refused(Overwrite), "in the way, and have to be moved:\n  a")
}

func TestATurnThatOnlyDeletesAnIgnoredFileIsNotPassedOver(t *testing.T) {
	w := newFixture(t)
	w.sh("echo .env > .gitignore; echo key > .env")
	w.turn("echo good > work")
	w.turn("rm .env")
	must.Contain(t, w.refused(Refuse), "nothing was undone\nNot restored", "\n  .env")
	must.Contain(t, w.last().Remarks(), "not in the patch", "\n  .env")
	must.Equal(t, "the patch", w.diff(), "")
}

func TestATurnThatTakesPermissionsAwayIsUndone(t *testing.T) {
	if os.Geteuid() == 0 { // Root needs none.
		const nobody = 65534
		must.OK(t, syscall.Setresuid(nobody, nobody, 0))
		t.Cleanup(func() { must.OK(t, syscall.Setresuid(0, 0, 0)) })
	}
	w := newFixture(t)
	w.sh("mkdir -p d/e; echo 1 | tee b d/a d/e/f")
	before := w.tree()
	for _, script := range []string{"chmod 644 d", "rm -r d/e; chmod 0 d", "chmod 0 b d/a d/e d"} {
		w.turn(script)
		must.Equal(t, "the patch of "+script, w.diff(), "")
		w.undo()
		must.Equal(t, "the workspace after "+script, w.tree(), before)
	}

	w.turn("echo 2 > d/a; chmod 0 d")
	_, err := w.Store.Undo(t.Context(), "", Refuse)
	must.Contain(t, fmt.Sprint(err), "changed since:\n  d/a")
	must.Equal(t, "the mode after a refusal", w.sh("stat -c %a d"), "0\n")
	must.Value(w.Store.Undo(t.Context(), "", Overwrite))(t)
	must.Equal(t, "the workspace", w.tree(), before)
}

func TestATurnThatFillsTheDiskCanBeCleanedUpAfter(t *testing.T) {
	lower(t, &freeBytes, func(string) int64 { return 1000 })
	w := newFixture(t)
	w.sh("truncate -s 300 mine")
	w.turn("truncate -s 600 output")
	w.turn("rm output mine")
	must.Equal(t, "the notices", fmt.Sprint(w.notices), "[The checkpoint leaves out, so undo cannot restore: output (no room on the disk)]")
	must.Contain(t, w.undo().Summary(), "restored mine")
}

func TestBeginFailsWithTheCause(t *testing.T) {
	w := newFixture(t)
	cause := func() string {
		_, err := w.Begin(t.Context(), uuid.New(), nil)
		return fmt.Sprint(err)
	}
	must.OK(t, os.MkdirAll(string(w.Store)+"/v2", 0o700))
	must.Contain(t, cause(), "have the format v2")
	must.OK(t, os.Remove(string(w.Store)+"/v2"))
	lower(t, &maxEntries, 2)
	w.sh("touch a b c")
	must.Contain(t, cause(), "more than 2 files")
	t.Setenv("PATH", "")
	must.Contain(t, cause(), "git is not installed")
}

func TestNothingIsLeftOutOnAGuessWhenGitFails(t *testing.T) {
	const tracked = "printf '*.log\nbuild/\n' > .gitignore; mkdir build; echo 1 > build/kept; git add -f build; "
	for name, c := range map[string]struct{ setup, cause string }{
		"a damaged index":     {"git init -q;" + tracked + "echo > .git/index", "index file"},
		"an unknown format":   {"git init -q;" + tracked + "git config core.repositoryFormatVersion 99", "version"},
		"broken settings":     {"git init -q;" + tracked + "echo [ >> ~/.gitconfig", "bad config"},
		"a repository above":  {"git init -q ..;" + tracked + "echo > ../.git/index", "index file"},
		"a repository inside": {"git init -q sub --separate-git-dir ../apart; cd sub; touch a.log; git add .; echo '*.log' > .gitignore; echo > ~/apart/index", "index file"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			w.sh(c.setup)
			_, checkpoint := w.Begin(t.Context(), uuid.New(), nil)
			_, seed := Pack(t.Context(), w.Workspace)
			for _, err := range []error{checkpoint, seed} {
				must.Contain(t, fmt.Sprint(err), "cannot tell ignored files from tracked ones", c.cause)
			}
		})
	}
}

func TestADamagedStoreChangesNothing(t *testing.T) {
	w := newFixture(t)
	w.sh("echo 1 > a")
	w.turn("rm a; echo 2 > b")
	must.OK(t, os.RemoveAll(w.Store.packs()))
	must.Contain(t, w.refused(Refuse), "damaged")
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	lower(t, &maxKept, 3)
	lower(t, &maxKeptBytes, 25_000)
	lower(t, &maxWasteBytes, 15_000)
	w := newFixture(t)
	w.turn("echo 0 > a")
	first := w.last().ID.String()
	kept := func() int { return len(must.Value(w.Store.List(t.Context()))(t)) }
	for i := range 3 {
		w.turn(fmt.Sprintf("echo %d >> a", i))
	}
	must.Equal(t, "checkpoints", kept(), 3)
	if _, err := w.Store.Find(t.Context(), first); !errors.Is(err, ErrDropped) {
		t.Errorf("the first turn: %v", err)
	}
	var before string
	for range 8 {
		before = w.tree()
		w.turn("head -c 10000 /dev/urandom > a")
	}
	must.Equal(t, "checkpoints", kept(), 1)
	w.sh(fmt.Sprintf("test $(cat '%s'/*.pack | wc -c) -lt 50000", w.Store.packs()))
	w.undo()
	must.Equal(t, "the workspace", w.tree(), before)
}

func TestATurnStandsUndoneUntilThatIsTakenBack(t *testing.T) {
	w := newFixture(t)
	w.turn("touch first")
	turn := w.last().ID
	w.turn("touch second")
	undo := func(id uuid.UUID, undone bool) uuid.UUID {
		t.Helper()
		done := must.Value(w.Store.Undo(t.Context(), id.String(), Refuse))(t)
		want := map[uuid.UUID]bool{}
		if undone {
			want[turn] = true
		}
		must.Equal(t, "the turns that are undone", must.Value(w.Store.Undone())(t), want)
		return done.ID
	}
	first := undo(turn, true)
	undo(undo(first, false), true)
	undo(first, false)
}
