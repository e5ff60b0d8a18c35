package table

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"keyhole/internal/atomicfile"
	"keyhole/results"
)

// RecordFile is the name of the JSON in a folder of tables.
const RecordFile = "tables.json"

func (t *Table) figureFile(f results.Figure) string { return fileName(t.Name + "-" + f.Name) }

// WriteFolder writes every format. One file that fails does not cost the others.
func (s *Set) WriteFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var failures []error
	write := func(name string, fill func(io.Writer) error) {
		failures = append(failures, atomicfile.Write(filepath.Join(dir, name), 0o644, fill))
	}
	write(RecordFile, s.WriteJSON)
	if failures[0] != nil {
		return failures[0]
	}
	for _, t := range s.Tables {
		write(fileName(t.Name)+".table.tex", t.writeLaTeX)
		for _, f := range t.Figures {
			write(t.figureFile(f)+".svg", f.WriteSVG)
			write(t.figureFile(f)+".pdf", f.WritePDF)
		}
	}
	write("tables.csv", s.WriteCSV)
	write("runs.csv", s.writeRunsCSV)
	write("tables.md", s.WriteMarkdown)
	write("tables.tex", s.WriteLaTeX)
	write("index.html", s.WriteHTML)
	return errors.Join(failures...)
}
