package openapi

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// source is what reflection cannot see of package wire.
type source struct {
	// comments has each type's doc comment.
	comments map[string]string
	// constants are the exported strings, in the order of the source.
	constants []*types.Const
}

var wireSource = sync.OnceValue(func() source {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range must.Get(filepath.Glob("../wire/*.go")) {
		if !strings.HasSuffix(name, "_test.go") {
			files = append(files, must.Get(parser.ParseFile(positions, name, nil, parser.ParseComments)))
		}
	}
	// No string constant depends on an import, so none is loaded.
	checker := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	checked, _ := checker.Check("wire", positions, files, nil)

	s := source{comments: map[string]string{}}
	for _, name := range checked.Scope().Names() {
		if c, ok := checked.Scope().Lookup(name).(*types.Const); ok && c.Exported() && c.Val().Kind() == constant.String {
			s.constants = append(s.constants, c)
		}
	}
	slices.SortFunc(s.constants, func(a, b *types.Const) int { return cmp.Compare(a.Pos(), b.Pos()) })
	for _, t := range must.Get(doc.NewFromFiles(positions, files, "wire")).Types {
		s.comments[t.Name] = t.Doc
	}
	return s
})

// values returns the values of the constants that are wanted.
func (s source) values(wanted func(*types.Const) bool) (values []string) {
	for _, c := range s.constants {
		if wanted(c) {
			values = append(values, constant.StringVal(c.Val()))
		}
	}
	return values
}

func (s source) valuesOf(typeName string) []string {
	return s.values(func(c *types.Const) bool { return c.Type().String() == "wire."+typeName })
}

// summary is the first sentence of a type's comment, less the name that starts it.
func (s source) summary(typeName string) string {
	sentence, _, _ := strings.Cut(strings.Join(strings.Fields(s.comments[typeName]), " ")+" ", ". ")
	sentence = strings.TrimPrefix(strings.TrimPrefix(sentence, typeName+" "), "is ")
	if sentence == "" {
		return ""
	}
	return strings.ToUpper(sentence[:1]) + strings.NewReplacer("[", "", "]", "").Replace(sentence[1:]) + "."
}
