package terminal

// Style is the parameter of a terminal's sequence for how text looks.
type Style string

// The styles use the terminal's own palette, so they suit a light or a dark one.
const (
	Plain     Style = ""
	Bold      Style = "1"
	Dim       Style = "2"
	Italic    Style = "3"
	Underline Style = "4"
	Red       Style = "31"
	Green     Style = "32"
	Cyan      Style = "36"
)

// And combines two styles.
func (s Style) And(other Style) Style {
	if s == Plain || other == Plain {
		return s + other
	}
	return s + ";" + other
}

// Painter is false where text is to have no styles.
type Painter bool

// Paint returns text, cleaned and in a style.
func (p Painter) Paint(style Style, text string) string {
	if text = Clean(text); !p || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
