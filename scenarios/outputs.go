package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"keyhole/internal/atomicfile"
)

// ResultFile is the name of the record in Options.Out.
const ResultFile = "result.json"

// An output is a file or folder of Options.Out. None is written until the run is complete.
type output struct {
	name  string
	write func(path string) error
}

func (j *job) keep(name string, write func(path string) error) {
	j.outputs = append(j.outputs, output{name, write})
}

func (j *job) keepFile(name string, fill func(io.Writer) error) {
	j.keep(name, func(path string) error { return atomicfile.Write(path, 0o644, fill) })
}

func (j *job) writeOutputs() error {
	if j.options.Out == "" {
		return nil
	}
	for _, f := range j.result.Figures() {
		j.keepFile(f.Name+".svg", f.WriteSVG)
		j.keepFile(f.Name+".pdf", f.WritePDF)
	}
	j.keepFile(ResultFile, j.result.WriteJSON) // last, so that it vouches for the rest
	for _, o := range j.outputs {
		if err := j.refuseInput(filepath.Join(j.options.Out, o.name)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(j.options.Out, 0o755); err != nil {
		return err
	}
	for _, o := range j.outputs {
		if err := o.write(filepath.Join(j.options.Out, o.name)); err != nil {
			return err
		}
	}
	return nil
}

// CheckOutput says, before a long run, why a file could not or should not be written after it.
func (s *Scenario) CheckOutput(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is not a regular file", path)
	}
	if err := unix.Access(filepath.Dir(path)+"/", unix.W_OK); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return s.refuseInput(path)
}

// CheckFolder is CheckOutput for a folder that need not exist yet.
func CheckFolder(dir string) error {
	for at := dir; dir != ""; at = filepath.Dir(at) {
		err := unix.Access(at+"/", unix.W_OK)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) || at == filepath.Dir(at) {
			return fmt.Errorf("cannot write in %s: %w", dir, err)
		}
	}
	return nil
}

func (s *Scenario) refuseInput(path string) error {
	target, err := os.Stat(path)
	if err != nil {
		return nil
	}
	inputs := []string{s.file}
	for _, each := range partsOf[interface{ inputs(*Scenario) []string }](s) {
		inputs = append(inputs, each.part.inputs(s)...)
	}
	if slices.ContainsFunc(inputs, func(name string) bool {
		info, err := os.Stat(s.path(cmp.Or(name, os.DevNull)))
		return err == nil && os.SameFile(info, target)
	}) {
		return fmt.Errorf("%s is an input of this run, and will not be overwritten", path)
	}
	return nil
}
