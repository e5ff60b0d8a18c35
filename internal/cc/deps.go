package cc

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	makeWord     = regexp.MustCompile(`(?:\\ |\S)+`)
	makeUnescape = strings.NewReplacer(`\ `, " ", `\#`, "#", "$$", "$")
)

// headerInputs lists the prerequisites in the make rules that -MD prints.
func headerInputs(rules string) []string {
	var paths []string
	for _, word := range makeWord.FindAllString(rules, -1) {
		if word != `\` && !strings.HasSuffix(word, ":") {
			paths = append(paths, makeUnescape.Replace(word))
		}
	}
	return paths
}

// linkerInputs lists the files in a linker's dependency file. GNU ld does not
// escape spaces, so the names come from the empty rule, a line each, that
// follows for every input.
func linkerInputs(rules string) []string {
	var paths []string
	for line := range strings.Lines(rules) {
		if path, ok := strings.CutSuffix(line, ":\n"); ok {
			if _, err := os.Stat(path); err != nil {
				path = makeUnescape.Replace(path) // lld does escape
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// changedSince ignores dates in the future, which only mean a wrong clock.
func changedSince(start time.Time, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.ModTime().After(start) && !info.ModTime().After(time.Now())
	})
}
