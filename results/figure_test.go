package results

import (
	"bytes"
	"encoding/xml"
	"math"
	"slices"
	"testing"
)

func TestFigureKeepsTextAsText(t *testing.T) {
	const label = `<b>&"$\alpha$ é`
	f := Figure{
		Title: "title\x1b", X: Axis{Label: "traces", Log: true}, Rules: []float64{4.5},
		Series: []Series{{Label: label, X: []float64{10, 100}, Y: []float64{1, 2}, Low: []float64{0, 1}, High: []float64{2, 3}}},
	}
	var svg, pdf bytes.Buffer
	var parsed struct {
		Texts []string `xml:"g>text"`
	}
	if err := f.WriteSVG(&svg); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(svg.Bytes(), &parsed); err != nil || !slices.Contains(parsed.Texts, label) {
		t.Errorf("the SVG says %q: %v", parsed.Texts, err)
	}
	if err := f.WritePDF(&pdf); err != nil || !bytes.HasPrefix(pdf.Bytes(), []byte("%PDF-")) {
		t.Errorf("no PDF: %v", err)
	}
}

func TestFigureRefusesWhatItCannotShow(t *testing.T) {
	one := []float64{1}
	for why, f := range map[string]Figure{
		"no data":      {},
		"ragged":       {Series: []Series{{X: one}}},
		"not a number": {Series: []Series{{X: one, Y: []float64{math.NaN()}}}},
		"log of zero":  {Y: Axis{Log: true}, Series: []Series{{X: one, Y: []float64{0}}}},
	} {
		if f.WriteSVG(new(bytes.Buffer)) == nil {
			t.Errorf("%s: no error", why)
		}
	}
}
