// Package inputs records which of the host's files a run depends on, so that a
// cached result can be told from a stale one. The record is the process's: a
// batch gives each run a process of its own.
package inputs

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"
)

var (
	mu   sync.Mutex
	seen map[string]string // nil unless recording
)

// Record makes Note take notes from now on.
func Record() {
	mu.Lock()
	defer mu.Unlock()
	seen = map[string]string{}
}

// Note says that the run is about to read these paths, or to find them missing.
func Note(paths ...string) {
	mu.Lock()
	defer mu.Unlock()
	if seen == nil {
		return
	}
	for _, path := range paths {
		if path, err := filepath.Abs(path); err == nil && seen[path] == "" {
			seen[path] = State(path)
		}
	}
}

// Noted gives the State of each path as it was when first noted.
func Noted() map[string]string {
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(seen)
}

// Listing stands, in Note and State, for the names in a folder.
func Listing(dir string) string { return filepath.Join(dir, listing) }

const listing = "\x00" // which no file's name can be

// State changes when a file's contents do, or when it comes or goes.
func State(path string) string {
	if dir, name := filepath.Split(path); name == listing {
		entries, _ := os.ReadDir(dir) // an unreadable folder lists as empty
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, entries)))
	}
	info, err := os.Stat(path)
	if err != nil {
		return "missing"
	}
	if !info.Mode().IsRegular() {
		return info.Mode().Type().String()
	}
	f, err := os.Open(path)
	if err != nil {
		return "unreadable"
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return "unreadable"
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}
