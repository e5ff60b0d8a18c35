// Package version says which keyhole this is.
package version

import "runtime/debug"

// Release is the version of the command, its flags and the Go API.
const Release = "0.1.0"

// Commit is the revision that was built, or empty if the build did not record it.
func Commit() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	var revision, modified string
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs.revision":
			revision = s.Value
		case s.Key == "vcs.modified" && s.Value == "true":
			modified = "+modified"
		}
	}
	return revision + modified
}
