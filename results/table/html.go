package table

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"

	"keyhole/results"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("").Funcs(template.FuncMap{
	"paragraphs": paragraphs,
	"anchor":     fileName,
	"detail":     Claim.detail,
	"raised":     cellView.raised,
	"class":      func(word any) string { return strings.ReplaceAll(template.HTMLEscaper(word), " ", "-") },
	"embed":      dataURL,
	"count": func(claims []Claim, verdict Verdict) (n int) {
		for _, c := range claims {
			if c.Verdict == verdict {
				n++
			}
		}
		return n
	},
}).Parse(pageText))

// dataURL makes the figure an image, within which nothing can run.
func dataURL(f results.Figure) (template.URL, error) {
	var svg bytes.Buffer
	err := f.WriteSVG(&svg)
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes())), err
}

// WriteHTML writes one page that needs no other file.
func (s *Set) WriteHTML(w io.Writer) error {
	var views []view
	for i := range s.Tables {
		views = append(views, s.Tables[i].view())
	}
	return page.Execute(w, map[string]any{"Origin": s.origin(), "Tables": views})
}
