package collect

import (
	"fmt"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestFilesMustFitOneTree(t *testing.T) {
	must.Contain(t, fmt.Sprint(fileList{{Path: "d/a"}, {Path: "d/a.c"}, {Path: "d/a/b"}}.fitOneTree()), `"d/a" is both`)
	var full fileList
	for i := range maxEntries / 10 {
		full = append(full, file{Path: fmt.Sprint(i, "/2/3/4/5/6/7/8/9/file")})
	}
	must.OK(t, full.fitOneTree())
	must.Contain(t, fmt.Sprint(append(full, file{Path: "more"}).fitOneTree()), "more than 100000")
}
