package cc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pathOptions take a path, either attached or as the next argument.
var pathOptions = []string{"-I", "-L", "-isystem", "-iquote", "-idirafter", "-include"}

// anchor makes the paths in flags absolute. The caller means them relative to
// its own directory, but the compiler runs elsewhere.
func anchor(flags []string) ([]string, error) {
	out := slices.Clone(flags)
	for i, flag := range flags {
		option, path := "", flag
		if n := slices.IndexFunc(pathOptions, func(o string) bool { return strings.HasPrefix(flag, o) }); n >= 0 {
			option, path = pathOptions[n], flag[len(pathOptions[n]):]
		} else if !isOperand(flags, i) {
			continue
		}
		// A path that is not there may name one of the job's own files.
		if _, err := os.Stat(path); err != nil {
			continue
		}
		abs, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		out[i] = option + abs
	}
	return out, nil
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
