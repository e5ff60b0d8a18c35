package cc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pathOptions take a path, either attached or as the next argument.
var pathOptions = []string{"-I", "-L", "-isystem", "-iquote", "-idirafter", "-include"}

// anchored makes the job's paths absolute, because the compiler runs elsewhere.
// Paths join Flags, and so the key of the cache.
func (j Job) anchored() (Job, error) {
	dir, err := filepath.Abs(j.Dir)
	if err != nil {
		return j, err
	}
	var sources []string
	for _, path := range j.Paths {
		sources = append(sources, under(dir, path))
	}
	if sources != nil {
		// The output is then the same wherever the sources lie.
		sources = append(sources, "-ffile-prefix-map="+strings.TrimSuffix(dir, "/")+"/=")
	}
	j.Flags = append(sources, anchor(dir, j.Flags)...)
	return j, nil
}

func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func anchor(dir string, flags []string) []string {
	out := slices.Clone(flags)
	for i, flag := range flags {
		option, path := "", flag
		if n := slices.IndexFunc(pathOptions, func(o string) bool { return strings.HasPrefix(flag, o) }); n >= 0 {
			option, path = pathOptions[n], flag[len(pathOptions[n]):]
		} else if !isOperand(flags, i) {
			continue
		}
		// A path that is not there may name one of the job's own files.
		if _, err := os.Stat(under(dir, path)); err == nil && path != "" {
			out[i] = option + under(dir, path)
		}
	}
	return out
}

// isOperand reports whether flags[i] is an input file or a path option's value.
func isOperand(flags []string, i int) bool {
	if i > 0 && slices.Contains(pathOptions, flags[i-1]) {
		return true
	}
	return !strings.HasPrefix(flags[i], "-") && filepath.Ext(flags[i]) != ""
}

func links(flags []string) bool {
	return !slices.Contains(flags, "-c") && !slices.Contains(flags, "-S")
}
