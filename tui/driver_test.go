package tui

import (
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// A driver stands in for bubbletea, and runs every command to its end before the next key.
type driver struct {
	*testing.T
	*model
	pending []tea.Cmd
	quit    bool
}

func drive(t *testing.T, width, height int, names ...string) *driver {
	var entries []entry
	for _, name := range names {
		entries = append(entries, load(name))
	}
	d := &driver{T: t, model: newModel(t.Context(), entries)}
	t.Cleanup(d.close)
	d.send(tea.WindowSizeMsg{Width: width, Height: height})
	return d
}

// post leaves the commands waiting, as if the engine were slow.
func (d *driver) post(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.BatchMsg:
		d.pending = append(d.pending, msg...)
	case tea.QuitMsg:
		d.quit = true
	default:
		if _, cmd := d.Update(msg); cmd != nil {
			d.pending = append(d.pending, cmd)
		}
	}
}

func (d *driver) settle() {
	for len(d.pending) > 0 {
		cmd := d.pending[0]
		d.pending = d.pending[1:]
		d.post(cmd())
	}
}

func (d *driver) send(msg tea.Msg) {
	d.post(msg)
	d.settle()
}

var namedKeys = map[string]tea.KeyType{
	"enter": tea.KeyEnter, "esc": tea.KeyEsc, "up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "right": tea.KeyRight,
	"space": tea.KeySpace, "tab": tea.KeyTab, "end": tea.KeyEnd, "home": tea.KeyHome, "clear": tea.KeyCtrlU,
}

func keyOf(word string) tea.KeyMsg {
	if key, ok := namedKeys[word]; ok {
		return tea.KeyMsg{Type: key}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(word)}
}

// keys types words: the name of a key, or else the word's letters.
func (d *driver) keys(words string) *driver {
	for word := range strings.FieldsSeq(words) {
		d.send(keyOf(word))
	}
	return d
}

// frame checks what holds for every screen, and returns it without colours.
func (d *driver) frame() string {
	d.Helper()
	lines := strings.Split(d.View(), "\n")
	if len(lines) != d.height {
		d.Fatalf("%d lines in a window of %d:\n%s", len(lines), d.height, d.View())
	}
	for i, line := range lines {
		// Tests have no terminal, so there is no colour either.
		if ansi.StringWidth(line) != d.width || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || 0x7f <= r && r < 0xa0 }) {
			d.Fatalf("in a window %d wide, line %d is %q", d.width, i, line)
		}
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n") + "\n"
}

func (d *driver) shows(texts ...string) *driver {
	d.Helper()
	frame := d.frame()
	for _, text := range texts {
		if !strings.Contains(frame, text) {
			d.Fatalf("the screen lacks %q:\n%s", text, frame)
		}
	}
	return d
}
