package main

import (
	"testing"
	"testing/fstest"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestTheWayToFullFitsTheMachine(t *testing.T) {
	for setting, c := range map[string]struct{ value, want string }{
		"user/max_user_namespaces":                     {"0\n", "user.max_user_namespaces=15000"},
		"kernel/unprivileged_userns_clone":             {"0\n", "kernel.unprivileged_userns_clone=1"},
		"kernel/apparmor_restrict_unprivileged_userns": {"1\n", `profile agenthost "/it'\''s/agenthost" flags=(unconfined) { userns, }' | sudo`},
	} {
		root := fstest.MapFS{"proc/sys/" + setting: {Data: []byte(c.value)}}
		must.Contain(t, wayToFull(root, "/it's/agenthost", false), c.want)
		must.Contain(t, wayToFull(root, "/agenthost", true), "--security-opt")
	}
}
