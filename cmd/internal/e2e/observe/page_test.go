//go:build browser

package observe

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// newest selects the turn at the top.
const newest = ".turn:first-of-type "

//go:embed testdata/contrast.js
var contrast string

// page is the inspector in a browser. The test fails if the page has complained.
type page struct{ *chromium }

func open(t *testing.T, s *harness.Stack) page {
	p := visit(t, inspect(t, s))
	p.await("#state", "ready")
	return p
}

func visit(t *testing.T, address string) page {
	p := page{startChromium(t)}
	p.resize(1280, 800)
	p.do("Page.navigate", params{"url": address})
	t.Cleanup(func() {
		for _, complaint := range p.complaints {
			if !strings.Contains(complaint, "status of 503") { // That is how the inspector tells of a silent session.
				t.Errorf("the page complained: %s", complaint)
			}
		}
	})
	return p
}

// text is that of the elements that match a selector.
func (p page) text(selector string) string {
	p.t.Helper()
	return p.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(node => node.textContent).join('\\n')", selector))
}

// await waits until the text of a selector has each part.
func (p page) await(selector string, parts ...string) {
	p.t.Helper()
	for _, want := range parts {
		must.See(p.t, fmt.Sprintf("%q in %s", want, selector), func() (string, bool) {
			text := p.text(selector)
			return fmt.Sprintf("%.3000s\nthe page's complaints: %q", text, p.complaints), strings.Contains(text, want)
		})
	}
}

// of evaluates an expression about node, the first element that matches a selector.
func (p page) of(selector, expression string) string {
	p.t.Helper()
	return p.eval(fmt.Sprintf("(node => %s)(document.querySelector(%q))", expression, selector))
}

// press clicks the first button within a selector whose label has some text.
func (p page) press(within, label string) {
	p.t.Helper()
	p.await(within+" button", label)
	p.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].find(node => node.textContent.includes(%q)).click()", within+" button", label))
}

// awaitRefresh returns once the page has drawn a state that it asked for after now.
func (p page) awaitRefresh() {
	p.t.Helper()
	p.eval("performance.clearResourceTimings()")
	must.Eventually(p.t, "a refresh", func() bool {
		return p.eval(`performance.getEntriesByType("resource").filter(entry => entry.name.includes("/state?")).length > 2`) == "true"
	})
}

// requireNoGreen looks at all that tells of the host's health.
func (p page) requireNoGreen() {
	p.t.Helper()
	must.Equal(p.t, "what is green", p.text("#state.good, #machines .good, #diagrams:not(.doubted) .lit"), "")
}

func (p page) resize(width, height int) {
	p.do("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// look checks the page on a phone and a laptop, light and dark. go test keeps the screenshots with -artifacts.
func (p page) look(name string) {
	p.t.Helper()
	for _, size := range [][2]int{{390, 844}, {1280, 800}} {
		p.resize(size[0], size[1])
		for _, scheme := range []string{"dark", "light"} {
			shot := fmt.Sprintf("%s-%d-%s", name, size[0], scheme)
			p.do("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
			image := command[struct{ Data []byte }](p.chromium, "Page.captureScreenshot", nil).Data
			must.Do(os.WriteFile(p.t.ArtifactDir()+"/"+shot+".png", image, 0o600))
			must.Equal(p.t, shot+": the text whose contrast is below 4.5", p.eval(contrast), "")
			must.Equal(p.t, shot+": whether the page scrolls sideways", p.eval("document.documentElement.scrollWidth > innerWidth"), "false")
		}
	}
}
