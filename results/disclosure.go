package results

import (
	"cmp"
	"fmt"
	"io"
)

// Disclosure is what one dump of a guest's readable memory holds of its key.
type Disclosure struct {
	At        string `json:"at,omitempty"` // the function on whose entry it was taken; empty for the end
	ReadBytes uint64 `json:"read_bytes"`
	// Shares is 1 if the key is there as it is, 2 if as the XOR of two places, and 0 if in neither form.
	Shares       int    `json:"shares"`
	TaintedBytes uint64 `json:"tainted_bytes"`
}

// Metrics implements Section.
func (d *Disclosure) Metrics() []Metric {
	return []Metric{
		{"disclosure.key_found", float64(oneIf(d.Shares > 0)), Count},
		{"disclosure.shares", float64(d.Shares), Count},
		{"disclosure.tainted_bytes", float64(d.TaintedBytes), Count},
		{"disclosure.read_bytes", float64(d.ReadBytes), Count},
	}
}

// WriteText implements Section.
func (d *Disclosure) WriteText(w io.Writer, _ bool) error {
	form := cmp.Or(map[int]string{1: "is there as it is", 2: "is there as the XOR of two places"}[d.Shares], "is there neither whole nor as two shares")
	_, err := fmt.Fprintf(w, "At %s, %d of %d readable bytes depend on a secret.\nThe key %s.\n",
		Printable(cmp.Or(d.At, "the end")), d.TaintedBytes, d.ReadBytes, form)
	return err
}
