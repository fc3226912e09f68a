package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestSignalsStayInsideWithoutLandlocksScope(t *testing.T) {
	defer func(actual func() bool) { kernelScopes = actual }(kernelScopes)
	kernelScopes = func() bool { return false }
	outsider := exec.Command("sleep", "600")
	must.OK(t, outsider.Start())
	defer func() { _, _ = outsider.Process.Kill(), outsider.Wait() }()
	for _, closed := range []bool{false, true} {
		_, options := layout(t)
		options.Isolation, options.ClosedNetwork = Basic, closed
		sh := startShell(t, options, Program{})
		for _, target := range strings.Fields(fmt.Sprintf("%d %d %d -%[3]d $PPID -$PPID -1", outsider.Process.Pid, os.Getpid(), sh.cmd.Process.Pid)) {
			sh.isDenied("kill -0 -- " + target)
		}
		sh.isDenied("for thread in $(ls /proc/$PPID/task); do kill -0 $thread && exit; done")
		sh.isDenied(fmt.Sprintf(`perl -MFcntl -e 'fcntl(STDIN, F_SETOWN, %d) or die $!'`, outsider.Process.Pid))
		sh.isDenied(`perl -e 'setpgrp(0, shift) or die $!' $PPID`)
		sh.succeeds("{ sleep 600 & kill $!; } && { sleep 600 & kill -- -$!; } && kill -0 $(setsid -f sh -c 'echo $$; exec sleep 600 >/dev/null')")
		sh.succeeds(`timeout 0.01 sleep 600; test $? = 124 && node -e 'process.kill(require("child_process").spawn("sleep", ["600"]).pid)'`)
	}
}
