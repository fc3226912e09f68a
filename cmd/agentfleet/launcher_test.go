package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestWhatCannotWorkInAPodIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	pods := "--launcher=kubernetes --owners-url=https://owners:8444 --image=agenthost@sha256:" + strings.Repeat("b", 64)
	good := pods + " --model=m --model-url=https://models.example"
	for flags, want := range map[string]string{
		good:                                    "<nil>",
		"--runtime-class=kata":                  "need --launcher kubernetes",
		pods:                                    "cannot reach the scripted model",
		good + " --image=agenthost:latest":      "NAME@sha256:DIGEST",
		good + " --owners-url=https://owners":   "https://SERVICE:PORT",
		good + " --owners-url=https://owners:0": "https://SERVICE:PORT",
		good + " --volume-size=10GB":            "such as 10Gi",
		good + " --start-timeout=2h":            "from 1s to 1h",
		good + " --model-url=http://[::1]:80":   "--model-url is on loopback",
		good + " --allow-net=localhost:5432":    "--allow-net names loopback",
		good + " --allow-write=/srv":            "nothing to open in a pod",
		good + " --allow-read=docs":             "must be absolute",
		good + " --isolation=full":              "needs user namespaces",
	} {
		_, err := kong.Must(&cli{}).Parse(strings.Fields("serve --dir=unused " + flags))
		must.Contain(t, fmt.Sprint(err), want)
	}
}
